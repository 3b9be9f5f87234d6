package detect

import (
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Divergence is ranks that took another way through the program than the rest.
type Divergence struct {
	detail
	*facts.Divergence
}

func divergence(j *facts.Job, t facts.Trouble) []Hypothesis {
	roots, waiters := j.Stuck(t), j.AllWaiters(t.Roots())
	if t.Sort == facts.Absent {
		// If rank 0 makes a collective alone, it waits for all, while only its neighbours wait for
		// it. A rank that is no neighbour may well finish, and is not to blame for that.
		leaving := j.Where(func(r *proof.Class) bool { return r.Role == proof.Finalizing || r.Role == proof.Left })
		roots, waiters = roots.Minus(leaving), waiters.Minus(leaving)
	}
	dividing := roots
	if t.Sort != facts.Knotted {
		dividing = waiters
	}
	d := j.Diverge(waiters.Union(roots), dividing)
	if d == nil || d.AllDirect() || j.AnyIn(d.Odd.Ranks.Union(d.Rest()), commlib.OneSided) {
		return nil
	}
	if t.Sort == facts.Absent && (!d.Odd.Ranks.Equal(roots) || d.Odd.Doing != facts.InCollective || d.Tied()) {
		return nil
	}
	h := Hypothesis{Kind: snapshot.CollectiveMismatch, Culprits: d.Odd.Ranks, Basis: Stacks, Detail: Divergence{Divergence: d}}
	switch {
	case d.Odd.Ended:
		h.Kind = snapshot.MissingParticipant
	case d.Tied():
		h.Culprits = h.Culprits.Union(d.Rest())
	}
	// A tie blames the sender too, and then a library's calls say more than the messages that it has made of them.
	inLibraries := d.Tied() && d.Odd.InLibrary() && d.Others[0].InLibrary()
	if j.AnyWait(h.Culprits, facts.ForMessage) && !inLibraries {
		h.Benign = LeftBehind
	}
	return []Hypothesis{h}
}
