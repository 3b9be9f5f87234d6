package detect

import (
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Truncation is a fatal error at a message that was too large for its receive.
type Truncation struct {
	detail
	*snapshot.Truncated
}

func truncation(j *facts.Job, _ facts.Trouble) []Hypothesis {
	fail := j.Snapshot.Failure
	if fail.Kind != snapshot.Abort || !j.InJob(fail.Rank) {
		return nil
	}
	// A program that handles errors itself, as PETSc does, aborts with a code of its own.
	gaveUp := fail.Call != nil && commlib.ClassOf(fail.Call.Name) == commlib.Abort
	if fail.Code != nil && commlib.ErrorClass(j.Snapshot.MPI, *fail.Code) != "MPI_ERR_TRUNCATE" && !gaveUp {
		return nil
	}
	cut := j.Rank(fail.Rank).Queues.Truncated
	if cut == nil || cut.PeerJob != "" || !j.InJob(cut.Peer) {
		return nil
	}
	return one(fail.Kind, snapshot.NewRankSet(fail.Rank, cut.Peer), Queues, Truncation{Truncated: cut})
}
