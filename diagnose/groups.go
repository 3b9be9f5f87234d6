package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file explains what PyTorch's process groups count of their collectives.

// turn is one of a group's collectives, by its number.
type turn struct {
	comm   string
	number int64
}

// equalResults are the collectives whose result is of one size on all members.
var equalResults = []string{"all_reduce", "broadcast", "all_gather", "all_gather_into_tensor"}

func hasGroups(c *proof.Class) bool { return c.Queues.Groups > 0 }

// disputeInGroup compares the collectives that the members of a group have under way
// with the same number, and returns the first dispute, or nil.
func (a *analysis) disputeInGroup(comm string) *proof.Dispute {
	if a.inGroups == nil {
		a.inGroups = map[string]*proof.Dispute{}
		turns := map[turn]map[int]*snapshot.Event{}
		for rank := range a.Where(hasGroups).All() {
			q := &a.Rank(rank).Queues
			for i := range q.Collectives {
				at := turn{q.Collectives[i].CommID, q.Collectives[i].Number}
				if turns[at] == nil {
					turns[at] = map[int]*snapshot.Event{}
				}
				turns[at][rank] = a.issued(rank, &q.Collectives[i])
			}
		}
		for at, events := range turns {
			if d, first := proof.NewDispute(at.comm, at.number, events), a.inGroups[at.comm]; d != nil && at.number > 0 && (first == nil || d.Number < first.Number) {
				a.inGroups[at.comm] = d
			}
		}
	}
	return a.inGroups[comm]
}

// issued describes a collective as the trace would.
func (a *analysis) issued(rank int, c *snapshot.Collective) *snapshot.Event {
	e := &snapshot.Event{Call: c.Name, Comm: c.Comm, CommID: c.CommID, Number: c.Number}
	e.File, e.Line = c.File, c.Line
	if call := a.Class(rank).Call; call != nil && c.AwaitedBy != 0 && (c.File == "" || (c.File == call.File && c.Line == call.Line)) {
		e.Thread = c.AwaitedBy
	}
	if slices.Contains(equalResults, c.Name) {
		e.Count, e.Datatype, e.Bytes = c.Count, c.Datatype, c.Bytes
	}
	return e
}

// disputeBehindFailure explains a crash by members that gave tensors of different sizes,
// at which gloo aborts.
func (a *analysis) disputeBehindFailure() (findings []snapshot.Finding) {
	if !a.InJob(a.job.Failure.Rank) {
		return nil
	}
	for _, g := range a.Rank(a.job.Failure.Rank).Queues.Groups {
		if d := a.disputeInGroup(g.CommID); d != nil {
			findings = append(findings, a.explainDispute(d))
		}
	}
	return findings
}

// explainCounts adds to a finding how far the members of a group are, where one of the
// finding's ranks has issued fewer collectives than a rank that waits in one.
func (a *analysis) explainCounts(f *snapshot.Finding) {
	tried := map[turn]bool{}
	for _, waiter := range slices.Concat(f.Ranks, wording.RanksOf(f.Evidence).Slice()) {
		if !a.InJob(waiter) || !hasGroups(a.Class(waiter)) {
			continue
		}
		for _, w := range a.Rank(waiter).Waits {
			if len(w.Collectives) == 0 {
				continue
			}
			c := w.Collectives[0]
			if tried[turn{c.CommID, c.Number}] {
				continue
			}
			tried[turn{c.CommID, c.Number}] = true
			behind := filter(a.Where(hasGroups), func(rank int) bool {
				return slices.ContainsFunc(a.Rank(rank).Queues.Groups, func(g snapshot.Group) bool { return g.CommID == c.CommID && g.Enqueued < c.Number })
			})
			if behind.IsZero() {
				continue
			}
			f.Summary += fmt.Sprintf(" %s not issued collective %s of %s, the %s that rank %d waits for.", wording.Subject(behind, "has", "have"),
				wording.Number(c.Number), a.job.CommName(c.CommID, c.Comm), cmp.Or(c.Name, "one"), waiter)
			if w.Class == commlib.WaitAny && f.Kind != snapshot.Straggler {
				f.Advice = "Every rank must run backward() as often as the others. If their shards differ in length, use DistributedSampler, " +
					"drop_last=True, or DDP's join(); if one skips a batch, all must."
			}
			return
		}
	}
}

// inLibrarysTerms finishes the findings and doubts of a job that is not MPI's.
func (a *analysis) inLibrarysTerms(o *outcome) {
	var soonest int64
	for r := range a.Classes() {
		if left := r.Queues.TimeoutMillis; left > 0 && (soonest == 0 || left < soonest) {
			soonest = left
		}
	}
	for i := range o.findings {
		if f := &o.findings[i]; o.verdict != snapshot.Crashed && f.Kind != snapshot.TagMismatch && a.AnyRank(hasGroups) {
			a.explainCounts(f)
		}
	}
	if len(o.findings) > 0 && soonest > 0 && !a.AnyRank(func(r *proof.Class) bool { return r.State == snapshot.StateExited || r.Exit != nil }) {
		o.findings[0].Advice += fmt.Sprintf(" gloo's time-out will end the wait with an error in %v.", time.Duration(soonest)*time.Millisecond)
	}
	for _, findings := range [][]snapshot.Finding{o.findings, o.warnings} {
		for i := range findings {
			f := &findings[i]
			f.Summary, f.Advice = commlib.Reword(a.job.MPI, f.Summary), commlib.Reword(a.job.MPI, f.Advice)
		}
	}
	for i, doubt := range o.doubts {
		o.doubts[i] = commlib.Reword(a.job.MPI, doubt)
	}
}
