package explain

import (
	"cmp"
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// WrongLauncher explains processes that were started together, each a world of its own.
func (x *Explainer) WrongLauncher() (snapshot.Finding, bool) {
	if !commlib.Singletons(x.job.Job) {
		return snapshot.Finding{}, false
	}
	launcher, library := "The launcher", ""
	if len(x.job.Daemons) > 0 {
		launcher += " (" + x.job.Daemons[0].Name + ")"
	}
	if len(x.job.Setups) > 0 && x.job.Setups[0].Library != "" {
		library = " " + x.job.Setups[0].Library
	}
	f := x.finding(snapshot.WrongLauncher, x.World())
	f.Summary = fmt.Sprintf("%s started %d processes, but each is rank 0 of an MPI_COMM_WORLD of size 1. It does not fit the program's %s.",
		launcher, x.Len(), cmp.Or(x.job.MPI, "MPI"))
	f.Evidence = x.fold(x.Where(func(r *proof.Class) bool { return r.State != snapshot.StateExited }), func(rank int) snapshot.Evidence {
		return x.job.Rank(x.Rank(rank).Rank)
	})
	f.Advice = "Start it with the mpirun that came with the library" + library + ". Under srun, pass the --mpi option that the library needs."
	return f, true
}
