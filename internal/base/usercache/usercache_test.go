package usercache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestWithoutAHome(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", filepath.Join(os.DevNull, "cache"))
	path, err := Place("a/b")
	mpitest.Must(t, err)
	mpitest.Must(t, os.WriteFile(path, nil, 0o600))
	if found, ok := Find("a/b"); !ok || found != path || !Temporary(path) {
		t.Errorf("placed at %s, found at %s: %v", path, found, ok)
	}

	// Code is run from here, so a folder that others can write to is not used.
	mpitest.Must(t, os.Chmod(temporary(), 0o777))
	_, found := Find("a/b")
	if _, err := Place("a/b"); found || err == nil {
		t.Errorf("found: %v; placing: %v", found, err)
	}
}
