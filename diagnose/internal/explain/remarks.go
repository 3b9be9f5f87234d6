package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file has the sentences that may follow any explanation of a wait.

// addRemarks says what else bears on a cause. It only adds.
func (x *Explainer) addRemarks(f *snapshot.Finding, c Cause) {
	if c.Kind == snapshot.Cycle || c.Kind == snapshot.MissingParticipant || (c.Kind == snapshot.CollectiveMismatch && !c.Basis.IsCertain()) {
		f.Summary += x.forcedRemark(x.Stuck(c.Trouble))
	}
	if c.Kind != snapshot.TagMismatch {
		remark, advice := x.countsRemark(c.Culprits)
		if remark == "" {
			remark, advice = x.countsRemark(wording.RanksOf(f.Evidence))
		}
		f.Summary += remark
		if c.Kind != snapshot.Straggler {
			f.Advice = cmp.Or(advice, f.Advice)
		}
	}
}

// forcedRemark says that a hang needs a call which pdbg has made wait.
func (x *Explainer) forcedRemark(ranks snapshot.RankSet) string {
	rank, w := x.ForcedWait(ranks)
	if w == nil {
		return ""
	}
	otherwise := "Without it MPI may buffer a small message, and the job go on."
	if w.Class.IsCollective() {
		otherwise = "Without it the call may return early, and the job go on."
	}
	return fmt.Sprintf(" It is %s that makes rank %d's %s wait. %s", x.strictFlag(), rank, w.Call.Name, otherwise)
}

func (x *Explainer) strictFlag() string {
	if x.Checked() {
		return "--check"
	}
	return "--strict-sends"
}

// countsRemark names the members of a process group that have issued fewer collectives than one
// of the ranks waits for. The advice is empty unless the library has some for that wait.
func (x *Explainer) countsRemark(ranks snapshot.RankSet) (remark, advice string) {
	type turn struct {
		comm   string
		number int64
	}
	members, tried := x.Where(func(c *proof.Class) bool { return c.Queues.Groups > 0 }), map[turn]bool{}
	for waiter := range ranks.Intersect(members).All() {
		for _, w := range x.Rank(waiter).Waits {
			if len(w.Collectives) == 0 || tried[turn{w.Collectives[0].CommID, w.Collectives[0].Number}] {
				continue
			}
			c := w.Collectives[0]
			tried[turn{c.CommID, c.Number}] = true
			if c.OnDevice {
				if remark := x.launchRemark(waiter, c); remark != "" {
					return remark, ""
				}
				continue
			}
			behind := facts.Filter(members, func(rank int) bool {
				return slices.ContainsFunc(x.Rank(rank).Queues.Groups, func(g snapshot.Group) bool { return g.CommID == c.CommID && g.Enqueued < c.Number })
			})
			if !behind.IsZero() {
				return fmt.Sprintf(" %s not issued collective %s of %s, the %s that rank %d waits for.", wording.Subject(behind, "has", "have"),
						wording.Number(c.Number), x.job.CommName(c.CommID, c.Comm), cmp.Or(c.Name, "one"), waiter),
					commlib.TermsOfCall(x.Snapshot, w.Call).AdviceIfBehind[w.Call.Name]
			}
		}
	}
	return "", ""
}

// TimeoutRemark says when the library will end a wait by itself, if it will.
func (x *Explainer) TimeoutRemark() string {
	var soonest int64
	timeout := ""
	for r := range x.Classes() {
		if left := r.Queues.TimeoutMillis; left > 0 && (soonest == 0 || left < soonest) {
			soonest = left
		}
		if r.State == snapshot.StateExited || r.Exit != nil {
			return ""
		}
	}
	for _, id := range x.job.Libraries {
		timeout = cmp.Or(timeout, commlib.ByID(id).Terms.Timeout)
	}
	if soonest == 0 || timeout == "" {
		return ""
	}
	return fmt.Sprintf(" %s will end the wait with an error in %v.", timeout, time.Duration(soonest)*time.Millisecond)
}

// traceWould returns a sentence that recommends the trace, unless the ranks have it.
func (x *Explainer) traceWould(ranks snapshot.RankSet, does string) string {
	if !x.InJob(ranks.Min()) || x.Class(ranks.Min()).Queues.Traced || !x.terms.Traceable {
		return ""
	}
	return " `pdbg run --trace` " + does + "."
}

// checkWould recommends the checks, unless the job runs under them.
func (x *Explainer) checkWould() string {
	if x.Checked() || !x.terms.Traceable {
		return ""
	}
	return " `pdbg run --check` finds the first MPI call in which the ranks differ."
}
