package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/snapshot"
)

// NearMisses are receives and messages that would match but for the same field. They are in the order of their ranks.
type NearMisses struct {
	detail
	All []facts.NearMiss
}

func nearMisses(j *facts.Job, t facts.Trouble) (found []Hypothesis) {
	type key struct {
		kind   snapshot.Kind
		benign Reason
	}
	var keys []key
	misses := map[key][]facts.NearMiss{}
	for rank := range j.Stuck(t).All() {
		m, ok := j.NearMiss(rank)
		if !ok {
			continue
		}
		k := key{kind: m.Kind}
		if isEarly(j, m) {
			k.benign = EarlyNeighbour
		}
		if misses[k] == nil {
			keys = append(keys, k)
		}
		misses[k] = append(misses[k], m)
	}
	for _, k := range keys {
		var receivers, senders []int
		for _, m := range misses[k] {
			receivers, senders = append(receivers, m.Rank), append(senders, m.Message.Peer)
		}
		if knots := awaitedKnots(j, t, receivers); knots != nil {
			found = append(found, Hypothesis{k.kind, snapshot.NewRankSet(append(receivers, senders...)...), Queues, k.benign, knots, NearMisses{All: misses[k]}})
		}
	}
	return found
}

// isEarly reports whether a message from another rank than the awaited one is likely meant for another receive.
func isEarly(j *facts.Job, m facts.NearMiss) bool {
	if m.Kind != snapshot.SourceMismatch {
		return false
	}
	otherSize := m.Message.Bytes != m.Receive.Bytes && min(m.Message.Bytes, m.Receive.Bytes) >= 0
	inSameExchange := slices.ContainsFunc(j.Rank(m.Message.Peer).Waits, func(w proof.Wait) bool {
		return slices.ContainsFunc(w.Receives, func(op *snapshot.Op) bool { return op.Peer == m.Rank || op.Peer == m.Receive.Peer })
	})
	// One line that makes several calls is a collective which a library builds from messages, as mpi4py's for objects are.
	if own, sender := j.Class(m.Rank).Call, j.Class(m.Message.Peer).Call; own != nil && sender != nil && own.Line > 0 {
		inSameExchange = inSameExchange || (own.File == sender.File && own.Line == sender.Line && own.Name != sender.Name)
	}
	// Without --check, the awaited rank might have gone on to send.
	_, forced := j.ForcedWait(j.Only(m.Receive.Peer))
	return otherSize || inSameExchange || forced != nil
}

// awaitedKnots returns the knots of a trouble that the ranks are in, or wait for directly.
func awaitedKnots(j *facts.Job, t facts.Trouble, ranks []int) (knots [][]facts.Node) {
	var start []facts.Node
	for _, rank := range ranks {
		start = append(start, j.Awaited(facts.Node(rank))...)
	}
	reached := map[facts.Node]bool{}
	waitgraph.Flood(start, j.Awaited, func(n facts.Node) bool {
		reached[n] = true
		return j.Nodes[n].Meaning == proof.LinkNode
	})
	for _, knot := range t.Knots {
		if slices.ContainsFunc(knot, func(n facts.Node) bool { return reached[n] }) {
			knots = append(knots, knot)
		}
	}
	return knots
}
