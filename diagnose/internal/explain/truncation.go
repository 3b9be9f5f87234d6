package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) truncation(d detect.Truncation) snapshot.Finding {
	receiver, failure := x.job.Failure.Rank, x.Failure()
	message := x.job.Tag(&d.Op)
	advice := fmt.Sprintf("Compare the counts and datatypes of the two calls. If they agree, this message was meant for another receive: "+
		"look for one that rank %d left out or sent twice.", d.Peer)
	sent := wording.Bytes(d.SentBytes)
	if d.SentBytes == 0 {
		sent = "a larger message"
	}
	if d.Internal {
		message = "in a collective"
		advice = "The two ranks gave the collective different counts, or one of them has skipped an earlier collective." + x.traceWould(snapshot.NewRankSet(d.Peer), "tells which")
	}
	return snapshot.Finding{
		Summary: fmt.Sprintf("Rank %d sent rank %d %s (%s, %s), but the receive has room for %s. %s", d.Peer, receiver, sent,
			message, x.job.CommName(d.CommID, d.Comm), wording.Number(d.Bytes), failure.Summary),
		Evidence: slices.Concat(failure.Evidence, x.evidence(snapshot.NewRankSet(d.Peer).Minus(snapshot.NewRankSet(receiver)), nil)),
		Advice:   advice,
		Waiting:  failure.Waiting.Minus(snapshot.NewRankSet(d.Peer)),
	}
}
