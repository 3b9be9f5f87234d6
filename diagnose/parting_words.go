package diagnose

import (
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words where the ranks' stacks part.

// place writes "main.cpp:50", or else the name of the function that the ranks part in.
func (b *branch) place() string {
	if b.from.File == "" {
		return wording.Name(b.from.Function)
	}
	return wording.Line(b.from.File, b.from.Line)
}

func (b *branch) at() string {
	if b.place() == "" {
		return b.callee
	}
	return b.callee + " (" + b.place() + ")"
}

// isBefore reports whether a branch is on an earlier line of the same function.
func (b *branch) isBefore(c *branch) bool {
	return b.from.File != "" && b.from.File == c.from.File && b.from.Line < c.from.Line
}

func (p *parting) words() (summary, advice string) {
	const mostOthers = 2
	odd, largest := &p.odd, &p.others[0]
	alone := "alone "
	if p.tied() {
		alone = ""
	}
	summary = wording.Subject(odd.ranks, "", "") + alone + "called " + odd.callee
	if odd.place() != "" {
		summary += " from " + odd.place()
	}
	if odd.ended {
		summary = endedScript(odd.ranks) + " in " + odd.callee
	}
	var rest []string
	for i := range p.others[:min(len(p.others), mostOthers)] {
		b := &p.others[i]
		verb := wording.Agree(b.ranks, " is in ", " are in ")
		if odd.isBefore(b) {
			verb = " went on to "
		} else if b.ended {
			verb = wording.Agree(b.ranks, " has ended its script and is in ", " have ended their scripts and are in ")
		}
		rest = append(rest, wording.Ranks(b.ranks)+verb+b.at())
	}
	if len(p.others) > mostOthers {
		rest = append(rest, "the rest are elsewhere")
	}
	summary += "; " + wording.List(rest, len(rest)) + "."
	switch {
	case odd.ended, largest.ended:
		return summary, ""
	case p.tied():
		return summary, "Every rank must make these calls, in the same order. Look for a branch or a loop count that depends on the rank."
	case odd.place() == "":
		return summary, "Look for an exception or an early return that takes the ranks apart."
	case largest.isBefore(odd):
		return summary, fmt.Sprintf("%s to have skipped %s, unless this is a loop in which the others skipped %s. Every rank must make both calls.",
			wording.Subject(odd.ranks, "seems", "seem"), largest.callee, odd.callee)
	}
	return summary, fmt.Sprintf("%s needs the other ranks too. Look for a condition around it that depends on the rank.", odd.callee)
}

// wordsInLibrary is for ranks that came to a library from the same line, and part inside it.
func (p *parting) wordsInLibrary(where string) (summary, advice string) {
	odd, largest := &p.odd, &p.others[0]
	summary = fmt.Sprintf("%s out of step with the others%s: there %s called %s, but %s called %s.", wording.Subject(odd.ranks, "is", "are"), where,
		wording.Agree(odd.ranks, "it", "they"), odd.callee, wording.Ranks(largest.ranks), largest.callee)
	return summary, fmt.Sprintf("A library's own code seldom parts by itself. Look before this line for a call of the library that only %s made, or skipped, or gave other arguments.",
		wording.Ranks(odd.ranks))
}

// endedScript writes "Rank 1 has ended its script and is".
func endedScript(ranks snapshot.RankSet) string {
	return wording.Subject(ranks, "has ended its script and is", "have ended their scripts and are")
}

// explainParting puts a parting first in a finding, and blames the odd ranks.
func (a *analysis) explainParting(f *snapshot.Finding, p *parting) {
	summary, advice := p.words()
	if p.aside {
		f.Summary = summary + " " + f.Summary
		return
	}
	if r := a.Rank(p.odd.ranks.Min()); p.odd.inLibrary && commlib.IsUsers(a.job.ProgramFrame(r.Waits[0].Thread)) {
		summary, advice = p.wordsInLibrary(a.job.Within(r.Waits[0].Thread))
		advice += a.checkWould()
	}
	if astray := a.suspicion(p.odd) == 1 && !p.odd.direct && !p.tied(); f.Kind == snapshot.MissingParticipant && !astray {
		if !p.odd.direct || p.odd.ended {
			f.Summary = summary
		}
		return
	}
	f.Kind, f.Summary, f.Ranks = snapshot.CollectiveMismatch, summary, p.odd.ranks.Slice()
	if p.tied() {
		f.Ranks = p.odd.ranks.Union(p.rest()).Slice()
	}
	if p.odd.ended {
		f.Kind, f.Ranks = snapshot.MissingParticipant, p.odd.ranks.Slice()
	}
	f.Evidence, f.Advice = slices.Concat(a.evidence(p.odd.ranks, nil), a.evidence(p.rest(), nil)), advice
}

// explainEndedScript says what is known of why the ranks of a finding left their script.
func (a *analysis) explainEndedScript(f *snapshot.Finding) {
	if f.Kind != snapshot.MissingParticipant || len(f.Ranks) == 0 || !a.Class(f.Ranks[0]).ScriptEnded {
		return
	}
	r := a.Rank(f.Ranks[0])
	f.Advice = "An uncaught exception ends a script in this way: look for a traceback in the job's output. `python -m mpi4py SCRIPT` makes one end the whole job."
	switch t := r.Queues.Trace; {
	case t == nil:
		f.Advice += " With `pdbg run --trace` this report gives the exception."
	case t.Exception == nil:
		f.Advice = "It raised no exception. Look for a sys.exit, or a branch that skips the matching call."
	default:
		f.Summary = raised(f.Ranks[0], t.Exception) + f.Summary
		f.Advice = "Mend or catch the exception. `python -m mpi4py SCRIPT` makes an uncaught one end the whole job."
		f.Evidence = slices.Insert(f.Evidence, 0, snapshot.Evidence{Ranks: snapshot.NewRankSet(f.Ranks[0]), Text: t.Exception.Text, File: t.Exception.File, Line: t.Exception.Line})
	}
}

func raised(rank int, e *snapshot.Exception) string {
	return fmt.Sprintf("Rank %d raised %s%s. ", rank, e.Text, around(" (", wording.Line(e.File, e.Line), ")"))
}

// checkWould recommends the checks, unless the job runs under them.
func (a *analysis) checkWould() string {
	if a.checked() || commlib.IsEmbedded(a.job.MPI) {
		return ""
	}
	return " `pdbg run --check` finds the first MPI call in which the ranks differ."
}
