package live

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInTerminal runs a program in the terminal's foreground, so that Ctrl-C reaches
// only that. With no terminal, it has this process's input and error output.
func runInTerminal(argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
	if group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Foreground: true}
		defer func() {
			signal.Ignore(unix.SIGTTOU)
			_ = unix.IoctlSetPointerInt(0, unix.TIOCSPGRP, group) // fails only if the terminal is gone
		}()
	}
	return cmd.Run()
}
