package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// lostPackets explains the transfers that stand for the messages of ranks whose packets are lost.
func (a *analysis) lostPackets(nodes []node) snapshot.Finding {
	senders := a.owners(nodes)
	first := a.Rank(senders.Min())
	f := a.finding(snapshot.StalledTransfer, senders)
	f.Summary = fmt.Sprintf("What rank %d on %s sent to %s does not arrive: %s unacknowledged after %d tries.",
		senders.Min(), first.Host, first.Undelivered.To, wording.Bytes(first.Undelivered.Bytes), 1+first.Undelivered.Retries)
	f.Evidence = a.evidence(senders, func(rank int) []string {
		return []string{"no answer from " + a.Rank(rank).Undelivered.To}
	})
	f.Evidence = append(f.Evidence, a.evidence(a.directWaiters(nodes).Minus(senders), nil)...)
	f.Advice = "Suspect the network, not the program: check the route and the firewall to that address, and that MPI is meant to use its interface."
	return f
}

// transferCauses explains the transfers that stand still.
func (a *analysis) transferCauses(nodes []node) (causes []cause) {
	if losses := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !a.IsLoss(n) }); len(losses) > 0 {
		causes = append(causes, cause{a.lostPackets(losses), losses})
	}
	others := slices.DeleteFunc(nodes, a.IsLoss)
	if len(others) > 0 {
		causes = append(causes, cause{a.stalledTransfer(others), others})
	}
	return causes
}

// stalledTransfer explains operations that lack no participant.
func (a *analysis) stalledTransfer(nodes []node) snapshot.Finding {
	var ends []int
	var example proof.Operation
	for _, n := range nodes {
		if o, ok := a.Transfers[n]; ok {
			peer, _ := a.Partner(o)
			ends = append(ends, o.Rank, peer)
			if example.Op == nil || (example.Internal && !o.Internal) {
				example = o
			}
		}
	}
	ranks := a.directWaiters(nodes).Union(snapshot.NewRankSet(ends...))
	f := a.finding(snapshot.StalledTransfer, ranks)
	f.Evidence = a.evidence(ranks, nil)
	f.Summary = fmt.Sprintf("%s in %s with no rank missing, and yet nothing advanced.", wording.Subject(ranks, "is", "are"), a.callNames(ranks))
	f.Advice = "Unless the data is large enough to take this long, suspect the MPI library or the network, not the program. Look again, then try another transport."
	if example.Op != nil {
		from, _ := a.Partner(example)
		to := example.Rank
		if example.List == snapshot.ListSends {
			from, to = to, from
		}
		f.Summary = fmt.Sprintf("A send of rank %d and a receive of rank %d match (%s), and yet the transfer did not advance.", from, to, wording.Bytes(example.Bytes))
		if example.Partitions > 0 && a.InJob(from) {
			a.unreadyPartitions(&f, from, to)
			return f
		}
	}
	if a.progressUnseen(nodes, ranks) {
		a.wordUnseenProgress(&f, ranks)
	}
	return f
}

// progressUnseen reports whether the ranks could make progress that moves no counter.
func (a *analysis) progressUnseen(nodes []node, ranks snapshot.RankSet) bool {
	uncounted := a.Where(func(r *proof.Class) bool { return r.Role == proof.Waiting && (!r.HasProgress || r.ProgressWraps) })
	return !uncounted.Intersect(ranks).IsZero() ||
		slices.ContainsFunc(nodes, func(n node) bool { return a.Nodes[n].Doubt.Kind == proof.ProgressUnseen })
}

// wordUnseenProgress says that ranks which seem to stand still may be busy.
func (a *analysis) wordUnseenProgress(f *snapshot.Finding, ranks snapshot.RankSet) {
	f.Summary = fmt.Sprintf("%s in %s with no rank missing. pdbg cannot see whether %s progress there",
		wording.Subject(ranks, "is", "are"), a.callNames(ranks), wording.Agree(ranks, "it makes", "they make"))
	if !ranks.IsZero() && len(a.Class(ranks.Min()).Uncounted) > 0 {
		f.Summary += ", as collectives go through " + wording.List(a.Class(ranks.Min()).Uncounted, 3)
	}
	f.Summary += "."
	f.Advice = "The job may be busy. Check whether its output grows, or start it with `pdbg run --trace`, which counts every call."
}
