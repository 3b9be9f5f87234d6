package trace

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// This file compares what the checks have noted at the two ends of messages.

// compareEnds gives each rank those of its sends that were received as other types, or that a wildcard could have taken.
func compareEnds(job *snapshot.Job) {
	received := map[int]map[receipt]*snapshot.Traffic{}
	for i := range job.Ranks {
		if t := job.Ranks[i].Queues.Trace; t != nil && t.Checked && t.Ledger != nil && t.Ledger.OtherReceived == 0 {
			byEnvelope := map[receipt]*snapshot.Traffic{}
			for k, got := range t.Ledger.Received {
				byEnvelope[receipt{got.CommID, got.Peer, got.Tag}] = &t.Ledger.Received[k]
			}
			received[job.Ranks[i].Rank] = byEnvelope
		}
	}
	for i := range job.Ranks {
		rank := &job.Ranks[i]
		if rank.Queues.Trace == nil || rank.Queues.Trace.Ledger == nil || !rank.Queues.Trace.Checked {
			continue
		}
		t := *rank.Queues.Trace // whoever watches the rank keeps the original
		t.Mistyped, t.Raced, rank.Queues.Trace = nil, nil, &t
		for _, sent := range byEnvelope(t.Ledger.Sent) {
			var fitting []*snapshot.Traffic
			for _, key := range fittingEnvelopes(sent.CommID, rank.Rank, sent.Tag) {
				if got := received[sent.Peer][key]; got != nil {
					fitting = append(fitting, got)
				}
			}
			if isMistyped(&sent, fitting) {
				t.Mistyped = append(t.Mistyped, snapshot.Mistyped{Sent: sent, Received: *fitting[0]})
			}
			if !t.Ledger.Open && len(fitting) == 1 && hasRaced(&sent, fitting[0]) {
				t.Raced = append(t.Raced, snapshot.Race{Sent: sent, Received: *fitting[0]})
			}
		}
	}
}

// fittingEnvelopes returns a message's own envelope, and then the wildcards that match it.
func fittingEnvelopes(comm string, from, tag int) []receipt {
	return []receipt{{comm, from, tag}, {comm, from, snapshot.Any}, {comm, snapshot.Any, tag}, {comm, snapshot.Any, snapshot.Any}}
}

// isMistyped reports whether sends hold a basic type which none of the receives that are there for them has.
func isMistyped(sent *snapshot.Traffic, fitting []*snapshot.Traffic) bool {
	var basics []string
	var receives int64
	for _, got := range fitting {
		if got.Signature == "" {
			return false
		}
		basics, receives = append(basics, strings.Fields(got.Signature)...), receives+got.Messages
	}
	return receives >= sent.Messages && slices.ContainsFunc(strings.Fields(sent.Signature), func(basic string) bool { return !slices.Contains(basics, basic) })
}

// hasRaced reports whether a wildcard could have taken the last of some messages, and so have left
// their last receive without one. c/races.c has the rule.
func hasRaced(sent, got *snapshot.Traffic) bool {
	return got.Wildcard != nil && got.Messages == sent.Messages && sent.QuietSince != nil && got.Wildcard.After >= *sent.QuietSince
}
