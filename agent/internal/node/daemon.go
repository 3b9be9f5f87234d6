package node

import (
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// daemon is a launcher or one of its helpers on this machine.
type daemon struct {
	snapshot.Daemon
	process procfs.Lifetime
}

func trackDaemons(found []snapshot.Daemon) (daemons []daemon) {
	for _, d := range found {
		daemons = append(daemons, daemon{d, procfs.LifetimeOf(d.PID)})
	}
	return daemons
}

// now returns the daemon with its present state.
func (d daemon) now() snapshot.Daemon {
	d.State = snapshot.StateExited
	if stat, same := d.process.Stat(); same && !stat.Exiting {
		d.State = stat.State()
	}
	return d.Daemon
}
