package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) sameOrderAdvice() string {
	return "All members of a " + x.terms.Comm + " must call the same collectives in the same order. Look for a branch or a loop count that depends on the rank."
}

func (x *Explainer) differentCollectives(c Cause, d detect.DifferentCollectives) snapshot.Finding {
	var parts []string
	for _, crowd := range d.Crowds {
		parts = append(parts, fmt.Sprintf("%s %s in %s", wording.Ranks(crowd.Ranks), wording.Agree(crowd.Ranks, "is", "are"), x.collectiveName(crowd.CollectiveKey)))
	}
	f := snapshot.Finding{Evidence: x.evidenceOf(c.Culprits, d.All), Advice: x.sameOrderAdvice()}
	f.Summary = wording.Capital(wording.List(parts[:len(parts)-1], 3)) + ", but " + parts[len(parts)-1] + "."
	if x.AnyWait(d.All, func(w proof.ClassWait) bool { return commlib.CallOf(w.Call.Name).Flow != 0 }) {
		f.Advice += " A rank may also have passed the first call, with another root or count." + x.traceWould(c.Culprits, "tells which")
	}
	return f
}

func (x *Explainer) collectiveName(key proof.CollectiveKey) string {
	name := cmp.Or(key.Name, "a nonblocking collective")
	if key.Comm == "" || commlib.CallOf(name).OnHiddenComm() {
		return name
	}
	return name + " on " + x.job.CommName(key.Comm, "")
}

func (x *Explainer) skipped(c Cause, d detect.Skipped) snapshot.Finding {
	needed := snapshot.NewRankSet(d.Needed)
	return snapshot.Finding{
		Summary: fmt.Sprintf("%s in %s for rank %d, which is past it%s. Other ranks have done their part.", wording.Subject(d.Ranks, "waits", "wait"),
			x.collectiveName(d.CollectiveKey), d.Needed, wording.Around(", in ", x.callNames(needed), "")),
		Evidence: x.evidenceOf(needed, d.Ranks),
		Advice:   fmt.Sprintf("Rank %d has skipped the call, or the ranks gave it different roots or counts.", d.Needed) + x.traceWould(c.Culprits, "tells which"),
	}
}

func (x *Explainer) leftover(c Cause, d detect.Leftover) snapshot.Finding {
	return snapshot.Finding{
		Summary: fmt.Sprintf("Rank %d has not taken the data of an %s that rank %d made on %s, though both are in the same function now.", d.Rank,
			d.Message.Collective, d.Message.Peer, x.job.CommName(d.Message.CommID, d.Message.Comm)),
		Evidence: x.evidenceOf(snapshot.NewRankSet(d.Rank), x.Stuck(c.Trouble)),
		Advice: fmt.Sprintf("Rank %d has skipped that call, and goes on with other data than the rest. Or this is a loop, and it is a round behind rank %d.",
			d.Rank, d.Message.Peer),
	}
}

func (x *Explainer) outOfStep(c Cause, d detect.OutOfStep) snapshot.Finding {
	how, advice := "out of step with", "Look before these calls for a collective that some ranks skip."
	switch d.Lead {
	case 1:
		how, advice = "one collective ahead of", fmt.Sprintf("Look before these calls for a collective that %s skipped.", wording.Ranks(c.Culprits))
	case -1:
		how, advice = "one collective behind", fmt.Sprintf("Look before these calls for a collective that only %s made.", wording.Ranks(c.Culprits))
	}
	row := func(ranks snapshot.RankSet, e *snapshot.Event) snapshot.Evidence {
		return snapshot.Evidence{Ranks: ranks, Text: x.job.Event(e), File: e.File, Line: e.Line, Function: e.Function}
	}
	return snapshot.Finding{
		Summary: fmt.Sprintf("%s %s %s on %s: as collective %s, %s made %s, and the others %s.", wording.Subject(c.Culprits, "is", "are"), how,
			wording.Ranks(d.Rest), x.job.CommName(d.Own.CommID, d.Own.Comm), wording.Number(d.Own.Number), wording.Agree(c.Culprits, "it", "they"), theCall(d.Own), theCall(d.Theirs)),
		Evidence: slices.Concat([]snapshot.Evidence{row(c.Culprits, d.Own), row(d.Rest, d.Theirs)}, x.evidence(c.Culprits, nil)),
		Advice:   advice + " MPI pairs collectives by their order alone, so results since then may be wrong.",
	}
}

// theCall writes "the MPI_Bcast at io.c:12", or as much of its place as is known.
func theCall(e *snapshot.Event) string {
	if e.File != "" {
		return "the " + e.Call + " at " + wording.Line(e.File, e.Line)
	}
	return fmt.Sprintf("the %s at %#x%s", e.Call, e.CallAt, wording.Around(" in ", wording.Name(e.Function), ""))
}
