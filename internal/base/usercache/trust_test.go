package usercache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// private returns a new folder that is the user's alone, whatever the umask.
func private(t *testing.T) string {
	dir := t.TempDir()
	mpitest.Must(t, os.Chmod(dir, 0o700))
	return dir
}

// keep returns a new cache folder, and a file in a folder that was kept in it.
func keep(t *testing.T) (cache, file string) {
	cache = filepath.Join(private(t), "above", "cache")
	t.Setenv("TMPDIR", private(t))
	t.Setenv("XDG_CACHE_HOME", cache)
	dir, err := Place("trace/build")
	mpitest.Must(t, err)
	file = filepath.Join(dir, "library.so")
	mpitest.Must(t, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(file, nil, 0o700)))
	if found, _ := Find("trace/build"); found != dir || !strings.HasPrefix(dir, cache) {
		t.Fatalf("placed at %s, found at %q", dir, found)
	}
	return cache, file
}

func wantPassedOver(t *testing.T, file string) {
	t.Helper()
	if found, ok := Find("trace/build"); ok {
		t.Errorf("found %s", found)
	}
	if path, err := Place("trace/build"); err != nil || path == filepath.Dir(file) {
		t.Errorf("placed at %s: %v", path, err)
	}
}

func TestWhatOthersCouldReplaceIsPassedOver(t *testing.T) {
	const otherUser = 12345
	for name, spoil := range map[string]func(*testing.T, string) error{
		"group-writable": func(_ *testing.T, path string) error { return os.Chmod(path, 0o770) },
		"world-writable": func(_ *testing.T, path string) error { return os.Chmod(path, 0o707) },
		"another's": func(t *testing.T, path string) error {
			mpitest.NeedRoot(t)
			return os.Chown(path, otherUser, -1)
		},
		"a link into an open folder": func(t *testing.T, path string) error {
			open := private(t)
			moved := filepath.Join(open, "moved")
			return errors.Join(os.Chmod(open, 0o777), os.Rename(path, moved), os.Symlink(moved, path))
		},
		"another's link": func(t *testing.T, path string) error {
			mpitest.NeedRoot(t)
			return errors.Join(os.Rename(path, path+".moved"), os.Symlink(path+".moved", path), os.Lchown(path, otherUser, -1))
		},
		"a loop of links": func(_ *testing.T, path string) error {
			return errors.Join(os.RemoveAll(path), os.Symlink(path, path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			for levels := range 6 { // from the file up to the folder above the cache
				_, file := keep(t)
				path := file
				for range levels {
					path = filepath.Dir(path)
				}
				mpitest.Must(t, spoil(t, path))
				wantPassedOver(t, file)
			}
		})
	}
}

// Other nodes see a shared cache, and may not see the temporary files.
func TestStickyCacheHasAFolderForEachUser(t *testing.T) {
	mpitest.NeedRoot(t)
	cache, _ := keep(t)
	mpitest.Must(t, errors.Join(os.Chmod(cache, os.ModeSticky|0o777), os.Chown(filepath.Join(cache, "pdbg"), 12345, -1)))
	if path, err := Place("trace/build"); path != filepath.Join(cache, "pdbg-0", "trace", "build") {
		t.Errorf("placed at %s: %v", path, err)
	}
}

func TestOwnLinksAreFollowed(t *testing.T) {
	cache, file := keep(t)
	mpitest.Must(t, errors.Join(os.Rename(cache, cache+".moved"), os.Symlink("../above/cache.moved", cache)))
	if found, _ := Find("trace/build/library.so"); found != file {
		t.Errorf("found %q, want %s", found, file)
	}
}
