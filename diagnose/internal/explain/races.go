package explain

import (
	"fmt"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// races words the wildcards that could have taken a later receive's message. A program that has read
// the status may well choose that receive by it, so only those that ignored theirs are certain.
func (x *Explainer) races(certain bool) (findings []snapshot.Finding) {
	seen := map[[2]snapshot.Posting]bool{}
	for sender := range x.Remarkable() {
		t := x.Trace(sender)
		for i := 0; t != nil && i < len(t.Raced) && len(findings) < mostOfKind; i++ {
			sent, received := &t.Raced[i].Sent, &t.Raced[i].Received
			w := received.Wildcard
			if w == nil || w.IgnoredStatus != certain || seen[[2]snapshot.Posting{w.Posting, received.Posting}] {
				continue
			}
			seen[[2]snapshot.Posting{w.Posting, received.Posting}] = true
			receiver := snapshot.NewRankSet(sent.Peer)
			f := x.finding(snapshot.WildcardRace, receiver)
			f.Summary = fmt.Sprintf("Rank %d's receive from any source%s got rank %d's message, but could have matched rank %d's. Its receive from rank %d%s would then hang",
				sent.Peer, lineAround(w.Posting), w.Took, sender, sender, lineAround(received.Posting))
			if !certain {
				f.Summary += ", unless the program chooses that rank by the status"
			}
			f.Summary += "."
			f.Evidence = []snapshot.Evidence{
				rowAt(receiver, fmt.Sprintf("received from any source, and got rank %d", w.Took), w.Posting),
				rowAt(receiver, fmt.Sprintf("then received from rank %d, tag %d", sender, sent.Tag), received.Posting),
				rowAt(snapshot.NewRankSet(sender), fmt.Sprintf("sent tag %d on %s, without waiting for the first of those", sent.Tag, x.job.CommName(sent.CommID, sent.Comm)), sent.Posting),
			}
			f.Advice = "Only timing decides which message comes first. Name the source, give the two messages different tags, or receive both from any source."
			findings = append(findings, f)
		}
	}
	return findings
}

func lineAround(p snapshot.Posting) string {
	return wording.Around(" (", wording.Line(p.File, p.Line), ")")
}

func rowAt(ranks snapshot.RankSet, text string, p snapshot.Posting) snapshot.Evidence {
	return snapshot.Evidence{Ranks: ranks, Text: text, File: p.File, Line: p.Line, Function: p.Function}
}
