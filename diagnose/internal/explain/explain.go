// Package explain puts what has been chosen into words, in the terms of the job's library.
// Each function makes a whole finding, and none changes what another has written.
package explain

import (
	"fmt"
	"sync"

	"github.com/pdbg/pdbg/diagnose/internal/choose"
	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// Explainer words the findings about one job.
type Explainer struct {
	*facts.Job
	job   *wording.Job
	terms *commlib.Terms
	// reported are the disputes that a finding explains.
	reported map[*proof.Dispute]bool
	// limitsTold are the ranks whose limits a finding names.
	limitsTold snapshot.RankSet
	lockers    func() map[lock][]int
}

// New returns the explainer of a job.
func New(j *facts.Job) *Explainer {
	x := &Explainer{Job: j, job: wording.NewJob(j.Snapshot), terms: commlib.TermsOf(j.Snapshot), reported: map[*proof.Dispute]bool{}}
	x.lockers = sync.OnceValue(x.findLockers)
	return x
}

// Outcome is the conclusion about one job.
type Outcome struct {
	*Explainer
	Verdict            snapshot.Verdict
	Findings, Warnings []snapshot.Finding
	// Doubts say why there is no proof, and Assumptions are those of one.
	Doubts, Assumptions []string
}

// Cause is a trouble, and what was chosen to account for it.
type Cause struct {
	facts.Trouble
	choose.Choice
}

// Finding words a cause, with the remarks that hold for any, and its runner-up.
func (x *Explainer) Finding(c Cause) snapshot.Finding {
	f := x.explain(c)
	f.Kind, f.Job, f.Ranks = c.Kind, x.job.ID, c.Culprits.Slice()
	dispute, isDispute := c.Detail.(detect.Dispute)
	f.NoBranch = c.Basis == detect.Objects || (isDispute && dispute.About != proof.Function)
	if c.Sort != facts.Failed {
		x.addRemarks(&f, c)
		x.addLimit(&f, c)
	}
	if h := c.RunnerUp; h != nil {
		summary := x.explain(Cause{c.Trouble, choose.Choice{Hypothesis: *h}}).Summary
		f.Alternatives = []snapshot.Alternative{{Kind: h.Kind, Ranks: h.Culprits.Slice(), Summary: summary}}
	}
	if _, failed := c.Detail.(detect.Failure); failed {
		return x.withOddNodes(f, x.failedAlike(x.job.Failure))
	}
	return x.withOddNodes(f, c.Culprits)
}

// explain returns a cause's summary, evidence and advice.
func (x *Explainer) explain(c Cause) snapshot.Finding {
	switch d := c.Detail.(type) {
	case detect.Dispute:
		return x.withDivergence(x.dispute(d.Dispute), c)
	case detect.DifferentLaunches:
		return x.withDivergence(x.differentLaunches(d), c)
	case detect.UnfinishedLaunch:
		return x.unfinishedLaunch(c, d)
	case detect.OutOfStep:
		return x.withDivergence(x.outOfStep(c, d), c)
	case detect.Truncation:
		return x.truncation(d)
	case detect.HeldLock:
		return x.heldLock(c, d)
	case detect.OpenEpoch:
		return x.openEpoch(c, d)
	case detect.Unstarted:
		return x.unstarted(c, d)
	case detect.NearMisses:
		return x.nearMisses(d)
	case detect.Ahead:
		return x.withDivergence(x.ahead(c, d), c)
	case detect.Skipped:
		return x.skipped(c, d)
	case detect.Leftover:
		return x.leftover(c, d)
	case detect.Misdirected:
		return x.misdirected(d)
	case detect.Divergence:
		return x.divergence(d.Divergence)
	case detect.DifferentCollectives:
		return x.differentCollectives(c, d)
	case detect.Unanswered:
		return x.unanswered(d)
	case detect.LostPackets:
		return x.lostPackets(c)
	case detect.Cycle:
		return x.cycle(c, d)
	case detect.Missing:
		return x.missing(c, d)
	case detect.StalledTransfer:
		return x.stalledTransfer(c, d)
	case detect.Apart:
		return x.apart(c, d)
	case detect.StartUp:
		return x.startUp(c, d)
	case detect.Straggler:
		return x.straggler(c)
	case detect.Unseen:
		return x.unseenPeer(c, d)
	case detect.Blocked:
		return x.blocked(c)
	case detect.Failure:
		return x.Failure()
	}
	panic(fmt.Sprintf("no explainer for %T", c.Detail))
}

// withDivergence adds where the culprits left the others, if the stacks agree with stronger evidence.
func (x *Explainer) withDivergence(f snapshot.Finding, c Cause) snapshot.Finding {
	for _, h := range c.Agreeing {
		if d, ok := h.Detail.(detect.Divergence); ok {
			f.Summary += " " + x.divergence(d.Divergence).Summary
			addWays(&f, d.Divergence)
		}
	}
	return f
}
