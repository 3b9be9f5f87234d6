package attach

import (
	"io"

	"golang.org/x/sys/unix"
)

// trapAt knows no more here than the frame's siginfo_t.
func trapAt(uint64, unix.Signal, io.ReaderAt) Death { return Death{} }
