//go:build !linux

package snapshot

import (
	"io/fs"
	"os"
)

// copyAccess gives a new file the mode of the one that it replaces.
func copyAccess(file *os.File, _ string, old fs.FileInfo) {
	_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
}
