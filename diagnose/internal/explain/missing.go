package explain

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func (x *Explainer) missing(c Cause, d detect.Missing) snapshot.Finding {
	missing, waiters := c.Culprits, x.Stuck(c.Trouble)
	summary := fmt.Sprintf("%s, but %s still %s for %s in %s.", x.howMissing(missing), wording.Ranks(waiters),
		wording.Agree(waiters, "waits", "wait"), wording.Agree(missing, "it", "them"), x.callNames(waiters))
	if d.Divergence != nil {
		summary, _ = divergenceWords(d.Divergence)
	}
	if exit := x.Class(missing.Min()).Exit; exit != nil && exit.Exception != nil {
		return snapshot.Finding{Summary: raised(missing.Min(), exit.Exception) + summary, Evidence: x.evidenceOf(missing, waiters),
			Advice: "Mend or catch the exception. The errors of the other ranks follow from that one."}
	}
	if x.Class(missing.Min()).ScriptEnded {
		return x.endedScript(missing.Min(), summary, x.evidenceOf(missing, waiters))
	}
	unread, advice := x.unreadMessages(missing, waiters)
	if unread == "" {
		advice = x.missingAdvice(missing, waiters)
	}
	return snapshot.Finding{Summary: summary + unread, Advice: advice,
		Evidence: slices.Concat(x.evidenceWithUnread(missing), x.evidence(waiters, nil))}
}

func (x *Explainer) howMissing(missing snapshot.RankSet) string {
	exited, left := true, false
	for r := range x.ClassesAmong(missing) {
		exited, left = exited && r.State == snapshot.StateExited, left || r.Role == proof.Left
	}
	switch {
	case exited:
		return wording.Subject(missing, "has exited", "have exited")
	case left:
		return wording.Subject(missing, "has finalized or exited", "have finalized or exited")
	case x.Class(missing.Min()).ScriptEnded:
		return hasEndedScript(missing) + " in " + x.terms.Final
	}
	return wording.Subject(missing, "is", "are") + " already in " + x.terms.Final
}

func (x *Explainer) missingAdvice(missing, waiters snapshot.RankSet) string {
	skip := fmt.Sprintf("Look for an early return, an error path or a shorter loop that lets %s skip the matching call.", wording.Ranks(missing))
	if exit := x.Class(missing.Min()).Exit; exit != nil && exit.Code != 0 && x.terms.RaisesIfPeerGone {
		return fmt.Sprintf("See the output of rank %d for its exception. The errors of the others follow from that one.", missing.Min())
	}
	if waiters.IsZero() || !x.terms.Traceable {
		return skip
	}
	// In these, the missing rank may well have made the call.
	switch key, collective := x.CollectiveIn(waiters.Min()); {
	case collective && x.onWindow(waiters):
		return "Count the fences on each rank: with one too many or too few, MPI_Win_fence pairs with another rank's MPI_Win_free." + x.traceWould(waiters, "counts them")
	case collective && !x.Class(waiters.Min()).Waits[0].Class.IsCollective():
		return "Every rank must start the same nonblocking collectives, in the same order. Look for one that is skipped or swapped." + x.traceWould(waiters, "names it")
	case collective && commlib.ClassOf(key.Name) == commlib.Collective:
		return skip + " Or it has passed the call, with another root or count." + x.traceWould(waiters, "tells which")
	}
	return skip
}

// endedScript completes the finding about a rank that has left its script with what is known of why it has.
func (x *Explainer) endedScript(rank int, summary string, evidence []snapshot.Evidence) snapshot.Finding {
	const traceback = "An uncaught exception ends a script in this way: look for a traceback in the job's output."
	f := snapshot.Finding{Summary: summary, Evidence: evidence}
	switch t := x.Trace(rank); {
	case !x.terms.Traceable:
		f.Advice = traceback
	case t == nil:
		f.Advice = traceback + " `python -m mpi4py SCRIPT` makes one end the whole job. With `pdbg run --trace` this report gives the exception."
	case t.Exception == nil:
		f.Advice = "It raised no exception. Look for a sys.exit, or a branch that skips the matching call."
	default:
		f.Summary = raised(rank, t.Exception) + summary
		f.Advice = "Mend or catch the exception. `python -m mpi4py SCRIPT` makes an uncaught one end the whole job."
		f.Evidence = slices.Insert(evidence, 0, snapshot.Evidence{Ranks: snapshot.NewRankSet(rank), Text: t.Exception.Text, File: t.Exception.File, Line: t.Exception.Line})
	}
	return f
}

func raised(rank int, e *snapshot.Exception) string {
	return fmt.Sprintf("Rank %d raised %s%s. ", rank, e.Text, wording.Around(" (", wording.Line(e.File, e.Line), ")"))
}

// hasEndedScript writes "Rank 1 has ended its script and is".
func hasEndedScript(ranks snapshot.RankSet) string {
	return wording.Subject(ranks, "has ended its script and is", "have ended their scripts and are")
}
