package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file follows waits from one job into another. Nothing is proven across jobs.

// tie says that some ranks of a job wait for some of another.
type tie struct {
	on            *Outcome
	waiting, ends snapshot.RankSet
	// by is what joins them, like "over a socket".
	by string
}

// JoinJobs replaces the findings of jobs that wait for others with one about them all.
func JoinJobs(outcomes []Outcome) {
	if len(outcomes) < 2 {
		return
	}
	ties := map[*Outcome]tie{}
	for i := range outcomes {
		if t, ok := outcomes[i].tie(outcomes); ok {
			ties[&outcomes[i]] = t
		}
	}
	done := map[*Outcome]bool{}
	for i := range outcomes {
		var chain []*Outcome
		o := &outcomes[i]
		for ; ties[o].on != nil && !done[o]; o = ties[o].on {
			done[o], chain = true, append(chain, o)
		}
		if at := slices.Index(chain, o); at >= 0 {
			explainRing(chain[at:], ties)
			chain = chain[:at]
		}
		for _, waiter := range chain {
			explainTie(waiter, ties[waiter])
		}
	}
}

// tie returns the job that holds up the ranks at the root of a stall.
func (o *Outcome) tie(all []Outcome) (tie, bool) {
	if o.Verdict != snapshot.Stalled || len(o.Findings) == 0 {
		return tie{}, false
	}
	for i := range all {
		other := &all[i]
		if other == o {
			continue
		}
		t := tie{on: other}
		var waiting, ends []int
		sockets := other.sockets()
		for _, rank := range o.Findings[0].Ranks {
			if found, by := o.endsIn(o.Rank(rank), other.Snapshot, sockets, len(all) == 2); len(found) > 0 {
				waiting, ends, t.by = append(waiting, rank), append(ends, found...), by
			}
		}
		ends = slices.DeleteFunc(ends, func(rank int) bool { return !other.InJob(rank) })
		t.waiting, t.ends = snapshot.NewRankSet(waiting...), snapshot.NewRankSet(ends...)
		if !t.ends.IsZero() {
			return t, true
		}
	}
	return tie{}, false
}

// endsIn returns the ranks of another job that a rank waits for. MPICH only numbers the
// jobs that it is connected to, which tells which one is meant if there is only one other.
func (o *Outcome) endsIn(r *proof.Rank, other *snapshot.Job, sockets map[snapshot.Connection][]int, onlyOther bool) (ends []int, by string) {
	names := func(job string) bool { return job == other.ID || (onlyOther && job == "connected-1") }
	for _, w := range r.Waits {
		for _, op := range slices.Concat(w.Sends, w.Receives, w.Probes) {
			if comm := o.job.Comm(op.CommID); op.Peer == snapshot.Any && comm != nil && comm.Foreign && onlyOther {
				ends = append(ends, snapshot.RankRange(0, other.Len()).Slice()...)
			} else if names(op.PeerJob) {
				ends = append(ends, op.Peer)
			}
		}
		for _, op := range w.Internal {
			if names(op.PeerJob) {
				ends = append(ends, op.Peer)
			}
		}
	}
	if len(ends) > 0 || r.Worker == nil || r.Worker.Blocker == nil {
		return ends, "through a communicator"
	}
	switch b := r.Worker.Blocker; {
	case b.Rank != nil && b.Job == other.ID:
		return []int{*b.Rank}, "outside MPI"
	case b.Kind != snapshot.BlockerCondition && b.Kind != snapshot.BlockerEvents && b.Kind != snapshot.BlockerSocket:
		return nil, ""
	}
	// A library that couples jobs waits for a thread of its own, which reads the sockets.
	for _, c := range r.Connections {
		ends = append(ends, sockets[snapshot.Connection{Local: c.Remote, Remote: c.Local}]...)
	}
	return ends, "over a socket"
}

// sockets returns the ranks that have each of the job's connections.
func (o *Outcome) sockets() map[snapshot.Connection][]int {
	owners := map[snapshot.Connection][]int{}
	for rank := range o.Where(func(c *proof.Class) bool { return c.HasConnections }).All() {
		for _, c := range o.Rank(rank).Connections {
			owners[c] = append(owners[c], rank)
		}
	}
	return owners
}

// rows says what some of a job's ranks do, for a finding of the given job.
func (o *Outcome) rows(ranks snapshot.RankSet, owner *Outcome) []snapshot.Evidence {
	rows := o.evidence(ranks, nil)
	for i := range rows {
		if o != owner {
			rows[i].Job = o.job.ID
		}
	}
	return rows
}

// where writes " in begin_step (main.py:12)" for a rank.
func (o *Outcome) where(rank int) string {
	r := o.Rank(rank)
	t := r.Worker
	if len(r.Waits) > 0 {
		t = r.Waits[0].Thread
	}
	if t == nil {
		return ""
	}
	return o.job.Within(t)
}

func explainRing(ring []*Outcome, ties map[*Outcome]tie) {
	// A job that is split, with some ranks waiting for those that wait for another job, says the most.
	split := slices.IndexFunc(ring, func(o *Outcome) bool { return !o.Findings[0].Waiting.IsZero() })
	ring = slices.Concat(ring[max(0, split):], ring[:max(0, split)])
	first := ring[0]
	f := first.finding(snapshot.Cycle, ties[first].waiting)
	f.Waiting = first.Findings[0].Waiting
	var parts []string
	for _, o := range ring {
		parts = append(parts, wording.JobName(o.Snapshot)+" waits"+o.where(ties[o].waiting.Min()))
		f.Evidence = append(f.Evidence, o.rows(ties[o].waiting, first)...)
		o.Findings, o.Doubts = o.Findings[1:], nil
	}
	f.Summary = fmt.Sprintf("%d jobs wait on each other %s: %s.", len(ring), ties[first].by, wording.List(parts, 3))
	f.Advice = "Each waits for what the other would send next. Let one of them send before it waits."
	if idle := ties[first].waiting; split >= 0 {
		f.Summary += fmt.Sprintf(" In the first, only %s %s for the other job, and %s %s for %s%s.", wording.Ranks(idle), wording.Agree(idle, "waits", "wait"),
			wording.Ranks(f.Waiting), wording.Agree(f.Waiting, "waits", "wait"), wording.Agree(idle, "it", "them"), first.where(f.Waiting.Min()))
		f.Advice += fmt.Sprintf(" If the other job deals out tasks, %s got none, though the tasks need every rank.", wording.Ranks(idle))
	}
	first.Findings = slices.Insert(first.Findings, 0, f)
	first.Doubts = []string{"A wait on another job is never proven."}
}

// explainTie blames the job that another waits for.
func explainTie(waiter *Outcome, t tie) {
	on := t.on
	if len(on.Findings) > 0 { // it has a cause of its own, which comes first
		t.ends = snapshot.NewRankSet(on.Findings[0].Ranks...).Union(t.ends)
	}
	f := on.finding(snapshot.Straggler, t.ends)
	f.Evidence = on.rows(t.ends, on)
	doing := f.Evidence[0]
	if len(on.Class(doing.Ranks.Min()).Waits) > 0 {
		doing.Text = "in " + doing.Text
	}
	f.Summary = fmt.Sprintf("%s holds up %s, which waits for it %s%s: its %s %s%s.", wording.Capital(wording.JobName(on.Snapshot)), wording.JobName(waiter.Snapshot),
		t.by, waiter.where(t.waiting.Min()), wording.Ranks(doing.Ranks), wording.Agree(doing.Ranks, "is ", "are ")+doing.Text, atLine(doing))
	f.Evidence = append(f.Evidence, waiter.rows(t.waiting, on)...)
	on.Findings = append(on.Findings, f)
	waiter.Findings, waiter.Doubts = waiter.Findings[1:], []string{"The other job may still go on and release it."}
}
