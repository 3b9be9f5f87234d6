package node

import (
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// daemon is a launcher or one of its helpers on this machine.
type daemon struct {
	snapshot.Daemon
	started uint64
}

func trackDaemons(found []snapshot.Daemon) (daemons []daemon) {
	for _, d := range found {
		stat, _ := procfs.ReadStat(procfs.Path(d.PID, "stat")) // if it is gone, daemon.now reports that
		daemons = append(daemons, daemon{d, stat.Started})
	}
	return daemons
}

// now returns the daemon with its present state.
func (d daemon) now() snapshot.Daemon {
	d.State = snapshot.StateExited
	if stat, err := procfs.ReadStat(procfs.Path(d.PID, "stat")); err == nil && stat.Started == d.started && !stat.Exiting {
		d.State = stat.State()
	}
	return d.Daemon
}
