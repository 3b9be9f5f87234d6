// Package usercache places what pdbg keeps between runs: in the user's cache
// folder or, where the home directory is read-only or missing, in a private
// folder among the temporary files.
package usercache

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Find returns the path of what was kept under a relative name.
func Find(name string) (path string, found bool) {
	if cache, err := os.UserCacheDir(); err == nil {
		path = filepath.Join(cache, "pdbg", name)
		if unix.Access(path, unix.F_OK) == nil {
			return path, true
		}
	}
	path = filepath.Join(temporary(), name)
	if private(temporary()) && unix.Access(path, unix.F_OK) == nil {
		return path, true
	}
	return "", false
}

// Place returns the path at which to keep something, in a folder that exists.
func Place(name string) (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		path := filepath.Join(cache, "pdbg", name)
		if dir := filepath.Dir(path); os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK) == nil {
			return path, nil
		}
	}
	_ = os.Mkdir(temporary(), 0o700) // it may exist; its owner is checked below
	if !private(temporary()) {
		return "", fmt.Errorf("neither your cache folder nor %s is yours to write to; set XDG_CACHE_HOME", temporary())
	}
	path := filepath.Join(temporary(), name)
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

// Temporary reports whether a path is among the temporary files, which other
// nodes seldom share.
func Temporary(path string) bool { return strings.HasPrefix(path, temporary()+"/") }

func temporary() string {
	return filepath.Join(os.TempDir(), "pdbg-cache-"+strconv.Itoa(os.Geteuid()))
}

// private reports whether nobody else can have put anything in a folder.
func private(dir string) bool {
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && int(st.Uid) == os.Geteuid() && st.Mode == unix.S_IFDIR|0o700
}
