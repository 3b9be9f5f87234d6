package launch

import (
	"log/slog"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// Caught is a signal that pdbg has received.
type Caught struct {
	Signal unix.Signal
	// ToGroup is set if the rest of pdbg's process group got it too, as with Ctrl-C.
	ToGroup bool
}

// endingSignals are the signals that would end pdbg.
var endingSignals = []unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// otherSignals are those that mean nothing to pdbg, but may to a job.
var otherSignals = func() []unix.Signal {
	const firstRealTime = 35 // Go keeps the one before for itself
	signals := []unix.Signal{unix.SIGALRM, unix.SIGWINCH, unix.SIGPWR}
	for sig := unix.Signal(firstRealTime); sig <= lastSignal; sig++ {
		signals = append(signals, sig)
	}
	return signals
}()

// CatchSignals takes the signals that would end pdbg, except those that it was
// started with ignored, as under nohup. Call it before a command starts that they are passed on to.
func CatchSignals() <-chan Caught { return catch(endingSignals, groupWitness().alsoGot) }

// CatchOwnSignals is CatchSignals for a pdbg that passes none on.
func CatchOwnSignals() <-chan Caught {
	return catch(endingSignals, func(unix.Signal) bool { return false })
}

// CatchOtherSignals is CatchSignals for those that only the command has a use for.
func CatchOtherSignals() <-chan Caught { return catch(otherSignals, groupWitness().alsoGot) }

func catch(signals []unix.Signal, toGroup func(unix.Signal) bool) <-chan Caught {
	const room = 64
	arrived, caught := make(chan os.Signal, room), make(chan Caught, room)
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(arrived, sig)
		}
	}
	// A closed standard error must not end the watch.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	go func() {
		for sig := range arrived {
			caught <- Caught{sig.(unix.Signal), toGroup(sig.(unix.Signal))}
		}
	}()
	return caught
}

// Forward gives the process a signal that it would have got in pdbg's place, unless it has got it.
func (p *Process) Forward(c Caught) {
	var err error
	switch group, _ := unix.Getpgid(p.PID()); {
	case p.Ended():
		return
	case !c.ToGroup:
		err = p.cmd.Process.Signal(c.Signal)
	case group == p.PID() && unix.Getpgrp() == os.Getpid():
		// It has made a group of its own, as timeout does. Alone it would have led this one.
		err = unix.Kill(-group, c.Signal)
	default:
		slog.Debug("the command has got a signal itself", "signal", c.Signal, "pid", p.PID())
		return
	}
	slog.Debug("passed a signal on", "signal", c.Signal, "pid", p.PID(), "error", err)
}

// ForwardAll passes each of the signals on until the process has exited.
func (p *Process) ForwardAll(signals <-chan Caught) {
	for {
		select {
		case sig := <-signals:
			p.Forward(sig)
		case <-p.done:
			return
		}
	}
}
