package detect

import (
	"slices"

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
	cut, fail := Truncated(j), j.Snapshot.Failure
	if cut == nil {
		return nil
	}
	return one(fail.Kind, snapshot.NewRankSet(fail.Rank, cut.Peer), Queues, Truncation{Truncated: cut})
}

// Truncated returns the message at which a job that has failed gave up, or nil.
func Truncated(j *facts.Job) *snapshot.Truncated {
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
	if cut == nil && !gaveUp && fail.Code != nil {
		cut = truncatedInTrace(j, fail.Rank)
	}
	if cut == nil || cut.PeerJob != "" || !j.InJob(cut.Peer) {
		return nil
	}
	return cut
}

// truncatedInTrace finds, among the receives that a rank's call was about to return, the one whose
// peer has lately sent it more than fits. If there is only one it needs no such send, and has no SentBytes.
func truncatedInTrace(j *facts.Job, rank int) *snapshot.Truncated {
	t := j.Trace(rank)
	if t == nil || slices.ContainsFunc(t.Returning, func(e snapshot.Event) bool { return e.Receive == nil }) {
		return nil
	}
	for _, e := range t.Returning {
		senders := j.Only(e.Receive.Peer)
		if e.Receive.Peer == snapshot.Any {
			senders = j.World()
		}
		for sender := range senders.All() {
			for _, send := range latestSends(j, sender) {
				if send.Peer == rank && send.CommID == e.CommID && (send.Tag == e.Receive.Tag || e.Receive.Tag == snapshot.Any) && send.Bytes > e.Receive.Bytes {
					cut := &snapshot.Truncated{Op: *e.Receive, SentBytes: send.Bytes}
					cut.Peer, cut.Tag = sender, send.Tag
					return cut
				}
			}
		}
	}
	if len(t.Returning) == 1 {
		return &snapshot.Truncated{Op: *t.Returning[0].Receive}
	}
	return nil
}

// latestSends returns a rank's pending sends and the last that it has finished, the newest first.
func latestSends(j *facts.Job, rank int) []snapshot.Op {
	sends := slices.Clone(j.Rank(rank).Queues.Sends)
	if t := j.Trace(rank); t != nil {
		for _, e := range slices.Backward(t.Finished) {
			if e.Send != nil {
				sends = append(sends, *e.Send)
			}
		}
	}
	return sends
}
