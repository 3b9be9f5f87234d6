package attach

import "golang.org/x/sys/unix"

// Errno is not read on arm64.
func (p *Process) Errno(uint64) unix.Errno { return 0 }

// ThreadPointer is not read on arm64.
func (p *Process) ThreadPointer() uint64 { return 0 }
