package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

const undeliveredDoubt = "data sent over TCP has not been acknowledged, so a message may be under way"

// losesPackets reports whether the network keeps failing to deliver what a rank
// has sent. One retry is common, and a receiver that does not read causes none.
func losesPackets(r *rankState) bool { return r.Undelivered != nil && r.Undelivered.Retries > 1 }

// lostPackets explains the transfers that stand for such ranks' messages.
func (a *analysis) lostPackets(nodes []node) snapshot.Finding {
	senders := a.owners(nodes)
	first := &a.ranks[senders.Min()]
	f := a.finding(snapshot.StalledTransfer, senders)
	f.Summary = fmt.Sprintf("What rank %d on %s sent to %s does not arrive: %s unacknowledged after %d tries.",
		senders.Min(), first.Host, first.Undelivered.To, wording.Bytes(first.Undelivered.Bytes), 1+first.Undelivered.Retries)
	f.Evidence = a.evidence(senders, func(rank int) []string {
		return []string{"no answer from " + a.ranks[rank].Undelivered.To}
	})
	f.Evidence = append(f.Evidence, a.evidence(a.directWaiters(nodes).Minus(senders), nil)...)
	f.Advice = "Suspect the network, not the program: check the route and the firewall to that address, and that MPI is meant to use its interface."
	return f
}

// transferCauses explains the transfers that stand still.
func (a *analysis) transferCauses(nodes []node) (causes []cause) {
	isLoss := func(n node) bool { rank := a.info[n].rank; return rank != noRank && a.target[rank] == n }
	if losses := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !isLoss(n) }); len(losses) > 0 {
		causes = append(causes, cause{a.lostPackets(losses), losses})
	}
	if others := slices.DeleteFunc(nodes, isLoss); len(others) > 0 {
		causes = append(causes, cause{a.stalledTransfer(others), others})
	}
	return causes
}
