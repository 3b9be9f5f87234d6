package diagnose

import (
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// How long a proof must hold before a job is ended for it. A network card gives a message up
// after 7 retries, which take about 30 s with the longest time-out that an MPI sets by default.
const usualHold, rdmaHold = 3 * time.Second, time.Minute

// HoldTime returns how long a proven deadlock must last before the job is ended for it.
func HoldTime(s *snapshot.Snapshot) time.Duration {
	for i := range s.Jobs {
		if classes.Any(&s.Jobs[i], func(c *classes.Class) bool { return c.RDMA }) {
			return rdmaHold
		}
	}
	return usualHold
}

// assumptions states what the proof could not check, and the time that bounds it.
func assumptions(a *facts.Job) (all []string) {
	if a.AnyRank(func(r *proof.Class) bool { return r.RDMA }) {
		all = append(all, "No message has been held up in the RDMA network, which pdbg cannot see into, for the "+
			wording.Duration(a.Elapsed())+" between the looks.")
	}
	if a.AnyRank((*proof.Class).CountsOnNoBuffering) {
		all = append(all, "MPI will not buffer a standard send that it has left waiting for 2 s, and 1 s more for each 10 MiB.")
	}
	return all
}
