package diagnose

import (
	"cmp"
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// wrongLauncher explains processes that were started together, each a world of its own.
func (a *analysis) wrongLauncher() (snapshot.Finding, bool) {
	if !commlib.Singletons(a.job.Job) {
		return snapshot.Finding{}, false
	}
	launcher, library := "The launcher", ""
	if len(a.job.Daemons) > 0 {
		launcher += " (" + a.job.Daemons[0].Name + ")"
	}
	if len(a.job.Setups) > 0 && a.job.Setups[0].Library != "" {
		library = " " + a.job.Setups[0].Library
	}
	f := a.finding(snapshot.WrongLauncher, a.World())
	f.Summary = fmt.Sprintf("%s started %d processes, but each is rank 0 of an MPI_COMM_WORLD of size 1. It does not fit the program's %s.",
		launcher, a.Len(), cmp.Or(a.job.MPI, "MPI"))
	f.Evidence = a.fold(a.Where(func(r *proof.Class) bool { return r.State != snapshot.StateExited }), func(rank int) snapshot.Evidence {
		return a.job.Rank(a.Rank(rank).Rank)
	})
	f.Advice = "Start it with the mpirun that came with the library" + library + ". Under srun, pass the --mpi option that the library needs."
	return f, true
}
