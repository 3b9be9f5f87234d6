// Package early ends the program with a message if there are too few file
// descriptors even to reach main. Some libraries open a file as they initialise,
// and Go's run-time then crashes for lack of descriptors for its poller.
//
// It imports only syscall, so that it is initialised before package os.
package early

import "syscall"

func init() {
	const needed, exitFailed = 3, 125
	for range needed {
		fd, err := syscall.Open("/", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == syscall.EMFILE { //nolint:errorlint // it is an Errno
			_, _ = syscall.Write(syscall.Stderr, []byte("pdbg: too many open files; raise the limit with `ulimit -n 1024`\n"))
			syscall.Exit(exitFailed)
		}
		if err == nil {
			defer syscall.Close(fd)
		}
	}
}
