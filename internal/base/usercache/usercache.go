// Package usercache places what pdbg keeps between runs: in the user's cache
// folder or, where that is read-only, missing or open to others, in a private
// folder among the temporary files. Code is run from there, so nothing is
// used that another user owns or could replace.
package usercache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// roots returns the folders to try, the best first. In a cache that users share,
// the first of them may be someone else's.
func roots() []string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return []string{temporary()}
	}
	return []string{filepath.Join(cache, "pdbg"), filepath.Join(cache, "pdbg-"+strconv.Itoa(os.Geteuid())), temporary()}
}

func temporary() string {
	dir, _ := filepath.Abs(os.TempDir()) // without a working directory it is empty, and so not trusted
	return filepath.Join(dir, "pdbg-cache-"+strconv.Itoa(os.Geteuid()))
}

// Find returns the path of the file or the folder that was kept under a relative name.
func Find(name string) (path string, found bool) {
	for _, root := range roots() {
		if path := filepath.Join(root, name); checkKept(root, path) == nil {
			return path, true
		}
	}
	return "", false
}

// Place returns the path at which to keep something, in a folder that exists.
// What is put there must not be writable by the group or by others.
func Place(name string) (string, error) {
	var failures []error
	for _, root := range roots() {
		path := filepath.Join(root, name)
		err := prepare(root, path)
		if err == nil {
			return path, nil
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("pdbg has no folder for its cache; set XDG_CACHE_HOME to one that only you can write to:\n%w", errors.Join(failures...))
}

// Unusable returns why the user's cache folder cannot be used, or nil.
func Unusable() error {
	if _, err := os.UserCacheDir(); err != nil {
		return err
	}
	root := roots()[0]
	return prepare(root, filepath.Join(root, "probe"))
}

// prepare makes the folder of a path below a root.
func prepare(root, path string) error {
	if err := checkKept(root, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return checkOwn(root, dir) // someone else may have been quicker
}

// Temporary reports whether a path is among the temporary files, which other
// nodes seldom share.
func Temporary(path string) bool { return strings.HasPrefix(path, temporary()+"/") }
