// Package limits turns a lack of memory or of file descriptors into a message.
// Left to itself, Go's run-time answers both with a stack trace and status 2.
package limits

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	_ "github.com/pdbg/pdbg/cmd/pdbg/internal/limits/early" // for limits too low to reach CheckFiles
)

// neededFiles is how many descriptors must be free at the start. With fewer, some
// reads of /proc would fail, and ranks would be missed or taken for exited.
const neededFiles = 48

// CheckFiles fails if too few file descriptors are free.
func CheckFiles() error {
	for range neededFiles {
		fd, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			return fmt.Errorf("pdbg needs %d free file descriptors: %w", neededFiles, err)
		}
		if err == nil {
			defer unix.Close(fd)
		}
	}
	return nil
}

// Explain adds the remedy to an error that comes from a limit. It returns nil
// for any other.
func Explain(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w\nRaise the limit with `ulimit -n 1024`, or more for a job on many nodes", err)
	case errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w\nThe machine is out of file descriptors; try again later, or have fs.file-max raised", err)
	case errors.Is(err, unix.ENOMEM):
		return fmt.Errorf("%w\nRaise `ulimit -v` or `ulimit -d`, or use a machine with more free memory", err)
	}
	return nil
}
