package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) nearMisses(d detect.NearMisses) snapshot.Finding {
	var receivers, senders []int
	byRank := map[int]facts.NearMiss{}
	for _, m := range d.All {
		receivers, senders, byRank[m.Rank] = append(receivers, m.Rank), append(senders, m.Message.Peer), m
	}
	first, receiving := d.All[0], snapshot.NewRankSet(receivers...)
	var f snapshot.Finding
	f.Summary, f.Advice = x.wordMiss(first)
	if rest := receiving.Minus(snapshot.NewRankSet(first.Rank)); !rest.IsZero() {
		f.Summary += " " + wording.Subject(rest, "has", "have") + " the same trouble."
	}
	if x.HeldBack(first) {
		f.Advice += fmt.Sprintf(" If the awaited message is a later one, the program counts on MPI to buffer this one, which %s does not: "+
			"receive them in the order in which they are sent.", x.strictFlag())
	}
	f.Evidence = slices.Concat(x.evidence(receiving, func(rank int) []string { return x.missDetails(byRank[rank]) }),
		x.evidence(snapshot.NewRankSet(senders...).Minus(receiving), nil))
	return f
}

func (x *Explainer) missDetails(m facts.NearMiss) []string {
	arrived := "arrived, unmatched: " + x.job.Op(m.Message, snapshot.ListUnexpected)
	if x.Rank(m.Rank).Queues.Unexpected == nil {
		arrived = "sent, unmatched: " + x.job.Op(m.Message, snapshot.ListUnexpected)
	}
	if m.Awaited {
		return []string{arrived}
	}
	return []string{"posted: " + x.job.Op(m.Receive, snapshot.ListReceives), arrived}
}

func (x *Explainer) wordMiss(m facts.NearMiss) (summary, advice string) {
	j, sender := x.job, x.job.Peer(m.Message)
	waits := fmt.Sprintf("Rank %d waits for %s from %s", m.Rank, j.Tag(m.Receive), j.Peer(m.Receive))
	own, theirs := j.CommName(m.Receive.CommID, m.Receive.Comm), j.CommName(m.Message.CommID, m.Message.Comm)
	switch {
	case m.Kind == snapshot.TagMismatch:
		return fmt.Sprintf("%s, but %s sent %s.", waits, sender, j.Tag(m.Message)),
			fmt.Sprintf("Check the tags of this receive and of %s's send.", sender)
	case m.Kind == snapshot.SourceMismatch:
		return fmt.Sprintf("%s, but that message came from %s.", waits, sender),
			fmt.Sprintf("Check the source of this receive and the destination of %s's send.", sender)
	case m.Receive.Peer != m.Message.Peer && m.Receive.Peer != snapshot.Any:
		return fmt.Sprintf("%s on %s, but %s sent that tag on %s.", waits, own, sender, theirs),
			fmt.Sprintf("The two %ss may number their ranks differently; these are numbers in the whole job. Send and receive on the same one.", x.terms.Comm)
	}
	return fmt.Sprintf("%s on %s, but %s sent it on %s.", waits, own, sender, theirs),
		fmt.Sprintf("Check the %ss of this receive and of %s's send.", x.terms.Comm, sender)
}

func (x *Explainer) misdirected(d detect.Misdirected) snapshot.Finding {
	o := d.Receive
	return snapshot.Finding{
		Summary: fmt.Sprintf("Rank %d waits for %s from rank %d. That has sent such a message to rank %d, which has not received it.",
			o.Rank, x.job.Tag(o.Op), o.Peer, d.Holder),
		Evidence: slices.Concat(x.evidenceOf(snapshot.NewRankSet(o.Rank), snapshot.NewRankSet(o.Peer)), x.evidenceWithUnread(snapshot.NewRankSet(d.Holder))),
		Advice:   fmt.Sprintf("Check the destination of rank %d's send. If that is right, its send to rank %d is missing.", o.Peer, o.Rank),
	}
}
