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

// This file explains waits for a message from ranks that have gone on.

func (x *Explainer) unanswered(d detect.Unanswered) snapshot.Finding {
	o := d.Example
	peers := snapshot.NewRankSet(o.Peer)
	if o.Peer == snapshot.Any {
		peers = d.Awaited
	}
	collective := x.callNames(peers)
	goneOn := fmt.Sprintf("%s %s in %s", wording.Ranks(peers), wording.Agree(peers, "is", "are"), collective)
	waits, own, theirs := fmt.Sprintf("for %s from %s", x.job.Tag(o.Op), x.job.Peer(o.Op)), "receive", "send"
	if o.List == snapshot.ListSends {
		waits, own, theirs = fmt.Sprintf("for %s to receive %s", x.job.Peer(o.Op), x.job.Tag(o.Op)), "send", "receive"
	}
	if o.OnDevice { // it has no tag
		waits = "for " + x.job.Peer(o.Op) + " to " + theirs
	}
	f := snapshot.Finding{Cycle: d.Path, Evidence: slices.Concat(x.evidence(d.Waiting, nil), x.evidenceWithUnread(d.Awaited))}
	f.Summary = fmt.Sprintf("Rank %d waits %s, but %s, with no such %s.", o.Rank, waits, goneOn, theirs)
	if rest := d.Waiting.Minus(snapshot.NewRankSet(o.Rank)); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "has", "have") + " the same trouble."
	}
	unread, advice := x.unreadMessages(d.Awaited, d.Waiting)
	f.Summary, f.Advice = f.Summary+x.receivedSoFar(o)+unread, advice
	switch {
	case unread != "":
	case o.Peer == snapshot.Any:
		f.Advice = fmt.Sprintf("Rank %d waits for one message more than it has been sent. Compare the number of its receives with that of the others' sends.", o.Rank)
	default:
		f.Advice = fmt.Sprintf("Count both ends: rank %d has a %s too many, or a %s is missing. If the count is right, one side makes it before %s and the other after.",
			o.Rank, own, theirs, collective)
	}
	return f
}

// receivedSoFar names the ranks whose messages the same line has just received, for a receive from any rank.
func (x *Explainer) receivedSoFar(o proof.Operation) string {
	t, received := x.Trace(o.Rank), 0
	if t == nil || o.Peer != snapshot.Any || o.File == "" {
		return ""
	}
	for _, e := range slices.Backward(t.Finished) {
		if e.Receive == nil || e.File != o.File || e.Line != o.Line {
			break
		}
		received++
	}
	if received == 0 {
		return ""
	}
	return fmt.Sprintf(" Its last %s on that line had a message, and it waits for one more.", wording.Count(received, "receive"))
}

// unreadMessages says that ranks which have gone on hold messages from those that wait for
// them, with other tags than those are still sending. Both texts are empty if none does.
func (x *Explainer) unreadMessages(goneOn, waiting snapshot.RankSet) (remark, advice string) {
	var senders []int
	holders := facts.Filter(goneOn, func(rank int) bool {
		before := len(senders)
		for _, m := range x.unread(rank) {
			if waiting.Contains(m.Peer) {
				senders = append(senders, m.Peer)
			}
		}
		return len(senders) > before
	})
	if holders.IsZero() {
		return "", ""
	}
	return fmt.Sprintf(" %s unread messages from %s.", wording.Subject(holders, "holds", "hold"), wording.Ranks(snapshot.NewRankSet(senders...))),
		fmt.Sprintf("%s left out an exchange, or stopped receiving too early, as at a message that was left over from an earlier round. Check that each round receives all that is sent in it.",
			wording.Subject(holders, "has", "have"))
}

// unread returns the messages that a rank has not received, and that hold up no sender.
func (x *Explainer) unread(rank int) (messages []snapshot.Op) {
	const most = 64
	if x.Class(rank).Queues.Unclaimed == 0 {
		return nil
	}
	all := x.Rank(rank).Queues.Unclaimed()
	for _, m := range all[:min(len(all), most)] {
		sending := func(op snapshot.Op) bool { return op.Peer == rank && op.Tag == m.Tag && op.CommID == m.CommID }
		if m.PeerJob == "" && x.InJob(m.Peer) && !slices.ContainsFunc(x.Rank(m.Peer).Queues.Sends, sending) {
			messages = append(messages, m)
		}
	}
	return messages
}

// evidenceWithUnread is evidence that lists some of each rank's unread messages.
func (x *Explainer) evidenceWithUnread(ranks snapshot.RankSet) []snapshot.Evidence {
	if ranks.Intersect(x.Where(func(c *proof.Class) bool { return c.Queues.Unclaimed > 0 })).IsZero() {
		return x.evidence(ranks, nil) // which is much quicker for many ranks
	}
	return x.evidence(ranks, func(rank int) (lines []string) {
		for _, m := range x.unread(rank) {
			if line := "unread: " + x.job.Op(&m, snapshot.ListUnexpected); len(lines) < mostRequests && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		return lines
	})
}

func (x *Explainer) ahead(c Cause, d detect.Ahead) snapshot.Finding {
	rank := c.Culprits.Min()
	f := snapshot.Finding{Evidence: slices.Concat(x.evidence(c.Culprits, nil), x.evidenceWithUnread(d.Ranks))}
	f.Summary = fmt.Sprintf("Rank %d is not in the %s that %s wait in: it waits for messages in %s.", rank, x.collectiveName(d.CollectiveKey),
		wording.Ranks(d.Ranks), x.callNames(c.Culprits))
	if !d.Unread.IsZero() {
		f.Summary += fmt.Sprintf(" It has sent %s messages that %s not read.", wording.Ranks(d.Unread), wording.Agree(d.Unread, "it has", "they have"))
	}
	f.Advice = fmt.Sprintf("Rank %d seems to have skipped the collective, or to make a round more before it. Look for a branch or a loop count that depends on the rank.", rank)
	return f
}
