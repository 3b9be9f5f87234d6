package explain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// cycle explains knots of ranks that wait on each other in the same calls.
func (x *Explainer) cycle(c Cause, d detect.Cycle) snapshot.Finding {
	ranks := c.Culprits
	f := snapshot.Finding{Cycle: d.Path, Evidence: x.ownEvidence(ranks, x.innerDetails), Advice: x.cycleAdvice(ranks)}
	switch calls := x.callNames(ranks); {
	case !d.Guessed.IsZero():
		if guess, ok := x.guessedWait(d.Guessed, ranks.Minus(d.Guessed), f.Advice); ok {
			return guess
		}
		f.Summary = fmt.Sprintf("%s in %s, and no other rank is free to release %s.", wording.Subject(ranks, "waits", "wait"), calls, wording.Agree(ranks, "it", "them"))
	case len(d.Path) < 2 && ranks.Len() == len(c.Knots):
		f.Summary = fmt.Sprintf("%s in %s.", wording.Subject(ranks, "waits on itself", "each wait on themselves"), calls)
	case d.InOneCollective:
		f.Summary = fmt.Sprintf("%s in the same %s, where some wait on each other: %s.", wording.Subject(ranks, "is", "are"), calls, arrows(d.Path))
	default:
		f.Summary = x.waitOnEachOther(c, d.Path)
	}
	return f
}

func (x *Explainer) waitOnEachOther(c Cause, path []int) string {
	more := ""
	if n := len(c.Knots); n > 1 {
		more = ", and " + wording.Count(n-1, "more cycle") + " like it"
	}
	return fmt.Sprintf("%s on each other in %s: %s%s.", wording.Subject(c.Culprits, "waits", "wait"), x.callNames(c.Culprits), arrows(path), more)
}

// innerDetails shows the library's own messages of a collective that has all its members.
// Their sizes and directions are all that tells of its arguments.
func (x *Explainer) innerDetails(rank int) (lines []string) {
	const most = 2
	for _, w := range x.Rank(rank).Waits {
		if g := x.CollectiveOf(w.Call); g == nil || !g.Complete {
			continue
		}
		for _, op := range w.Internal[:min(len(w.Internal), most)] {
			direction := "waits for " + wording.Bytes(op.Bytes) + " from "
			if op.List == snapshot.ListSends {
				direction = "sends " + wording.Bytes(op.Bytes) + " to "
			}
			lines = append(lines, "inside it, "+x.terms.Name+" "+direction+x.job.Peer(&op.Op))
		}
	}
	return lines
}

// guessedWait says what ranks wait for whose waits have no known other end, if their call tells.
func (x *Explainer) guessedWait(guessed, rest snapshot.RankSet, advice string) (snapshot.Finding, bool) {
	r := x.Rank(guessed.Min())
	if len(r.Waits) == 0 {
		return snapshot.Finding{}, false
	}
	w, meanwhile := &r.Waits[0], "."
	if !rest.IsZero() {
		meanwhile = fmt.Sprintf(", while %s for %s in %s.", wording.Ranks(rest)+wording.Agree(rest, " waits", " wait"), wording.Agree(guessed, "it", "them"), x.callNames(rest))
	}
	f := snapshot.Finding{Evidence: x.evidenceOf(guessed, rest), Advice: advice}
	switch purpose := wording.Purpose(w.Call.Name); {
	case w.Class.WaitsOnRequests() && w.Len() == 0 && r.Queues.Coverage == snapshot.CoverageComplete:
		f.Summary = wording.Subject(guessed, "waits", "wait") + " in " + x.callNames(guessed) + " with no send, receive or collective under way" + meanwhile
		f.Advice = "The request may have been freed or finished already, through a copy of its handle. A generalized request, or one of a file or a window, looks the same."
	case purpose != "" && x.callNames(guessed) == w.Call.Name:
		f.Summary = wording.Subject(guessed, "waits", "wait") + " in " + w.Call.Name + " " + purpose + meanwhile
	}
	return f, f.Summary != ""
}

// arrows writes a cycle like "0 -> 1 -> 2 -> 0".
func arrows(cycle []int) string {
	var steps []string
	for i, rank := range cycle {
		if len(cycle) <= 8 || i < 4 || i == len(cycle)-1 {
			steps = append(steps, strconv.Itoa(rank))
		} else if i == 4 {
			steps = append(steps, "...")
		}
	}
	return strings.Join(append(steps, steps[:min(1, len(steps))]...), " -> ")
}

func (x *Explainer) cycleAdvice(ranks snapshot.RankSet) string {
	var sends, standard, blockingReceives, awaitedReceives, collectives, others int
	for r := range x.ClassesAmong(ranks) {
		for _, w := range r.Waits {
			switch {
			case w.Sends > 0:
				sends++
				if w.SynchronousSends == 0 && w.Call.Name != "MPI_Ssend" {
					standard++
				}
			case w.Receives+w.Probes > 0 && (w.Class == commlib.Receive || w.Class == commlib.Probe):
				blockingReceives++
			case w.Receives+w.Probes > 0:
				awaitedReceives++
			case w.Class.IsCollective() || w.Collectives > 0:
				collectives++
			default:
				others++
			}
		}
	}
	reorder := fmt.Sprintf("Post the receives first (%s), or use %s.", x.terms.NonblockingReceive, x.terms.Exchange)
	switch {
	case x.onWindow(ranks) && x.AnyIn(ranks, commlib.OneSided):
		return "Check that every lock is released, and every epoch opened and closed on both sides, before these calls."
	case sends+awaitedReceives > 0 && x.AnyWait(ranks, func(w proof.ClassWait) bool { return w.Class == commlib.Device && facts.ForMessage(w) }):
		return x.deviceTerms(ranks).AdviceIfMessagesWait
	case others > 0:
		return ""
	case sends+blockingReceives+awaitedReceives == 0:
		return "These ranks are in the same collective but disagree about it. Check that all pass the same root and matching counts." + x.traceWould(ranks, "compares them")
	case collectives > 0:
		return ""
	case standard > 0:
		return "This works only while messages are small enough for MPI to buffer: a larger standard send waits for its receive. " + reorder
	case sends > 0:
		return "A synchronous send waits until its receive is posted. " + reorder
	case awaitedReceives > 0: // a program that posts its receives does not wait for them before it sends
		return "The awaited messages have not been sent. Look for a send that is skipped, never started, or has another destination."
	}
	return "Each waits for a message that the next has not sent. If the sends come after these receives, let one side send first, or use " + x.terms.Exchange + "."
}

// onWindow reports whether one of the ranks waits in a call on a window that is there already.
func (x *Explainer) onWindow(ranks snapshot.RankSet) bool {
	return x.AnyWait(ranks, func(w proof.ClassWait) bool {
		row := commlib.CallOf(w.Call.Name)
		return row.Object == commlib.Window && !row.MakesComm
	})
}
