package launch

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// CatchSignals takes the signals that would end pdbg, except those that it was
// started with ignored, as under nohup.
func CatchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	// A closed standard error must not end the watch.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return signals
}

// ForwardAll passes each of the signals on until the process has exited.
func (p *Process) ForwardAll(signals <-chan os.Signal) {
	for {
		select {
		case sig := <-signals:
			p.Forward(sig)
		case <-p.done:
			return
		}
	}
}
