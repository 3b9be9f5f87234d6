package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) lostPackets(c Cause) snapshot.Finding {
	senders := c.Culprits
	first := x.Rank(senders.Min())
	noAnswer := func(rank int) []string { return []string{"no answer from " + x.Rank(rank).Undelivered.To} }
	return snapshot.Finding{
		Summary: fmt.Sprintf("What rank %d on %s sent to %s does not arrive: %s unacknowledged after %d tries.",
			senders.Min(), first.Host, first.Undelivered.To, wording.Bytes(first.Undelivered.Bytes), 1+first.Undelivered.Retries),
		Evidence: slices.Concat(x.evidence(senders, noAnswer), x.evidence(x.Stuck(c.Trouble).Minus(senders), nil)),
		Advice:   "Suspect the network, not the program: check the route and the firewall to that address, and that " + x.terms.Name + " is meant to use its interface.",
	}
}

func (x *Explainer) stalledTransfer(c Cause, d detect.StalledTransfer) snapshot.Finding {
	ranks, example := c.Culprits, d.Example
	from, to := proof.NoRank, example.Rank
	if example.Op != nil {
		if from, _ = x.Partner(example); example.List == snapshot.ListSends {
			from, to = to, from
		}
	}
	f := snapshot.Finding{Evidence: x.evidence(ranks, nil)}
	f.Advice = "Unless the data is large enough to take this long, suspect the " + x.terms.Name + " library or the network, not the program. Look again, then try another transport."
	nobodyMissing := fmt.Sprintf("%s in %s with no rank missing", wording.Subject(ranks, "is", "are"), x.callNames(ranks))
	switch unready := x.unreadySend(from, to); {
	case unready != nil:
		f.Summary = fmt.Sprintf("A partitioned send of rank %d to rank %d has only %s.", from, to, wording.Partitions(unready, snapshot.ListSends))
		f.Advice = "Every partition needs its MPI_Pready before the transfer can finish."
	case x.progressUnseen(c):
		through := ""
		if !ranks.IsZero() {
			through = wording.Around(", as collectives go through ", wording.List(x.Class(ranks.Min()).Uncounted, 3), "")
		}
		f.Summary = fmt.Sprintf("%s. pdbg cannot see whether %s progress there%s.", nobodyMissing, wording.Agree(ranks, "it makes", "they make"), through)
		f.Advice = "The job may be busy. Check whether its output grows." + x.traceWould(ranks, "counts every call")
	case example.Op != nil:
		f.Summary = fmt.Sprintf("A send of rank %d and a receive of rank %d match (%s), and yet the transfer did not advance.", from, to, wording.Bytes(example.Bytes))
	default:
		f.Summary = nobodyMissing + ", and yet nothing advanced."
	}
	return f
}

// unreadySend returns a partitioned send between two ranks that waits for MPI_Pready, or nil.
func (x *Explainer) unreadySend(from, to int) *snapshot.Op {
	if !x.InJob(from) {
		return nil
	}
	sends := x.Rank(from).Queues.Sends
	if i := slices.IndexFunc(sends, func(op snapshot.Op) bool { return op.Peer == to && op.Ready < op.Partitions }); i >= 0 {
		return &sends[i]
	}
	return nil
}

// progressUnseen reports whether the culprits could make progress that moves no counter.
func (x *Explainer) progressUnseen(c Cause) bool {
	uncounted := x.Where(func(r *proof.Class) bool { return r.Role == proof.Waiting && (!r.HasProgress || r.ProgressWraps) })
	return !uncounted.Intersect(c.Culprits).IsZero() ||
		slices.ContainsFunc(c.Roots(), func(n facts.Node) bool { return x.Nodes[n].Doubt.Kind == proof.ProgressUnseen })
}
