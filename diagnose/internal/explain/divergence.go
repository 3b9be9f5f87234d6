package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words where the ranks' stacks diverge.

func (x *Explainer) divergence(d *facts.Divergence) snapshot.Finding {
	f := snapshot.Finding{Evidence: x.evidenceOf(d.Odd.Ranks, d.Rest())}
	f.Summary, f.Advice = divergenceWords(d)
	if d.Odd.Ended {
		return x.endedScript(d.Odd.Ranks.Min(), f.Summary, f.Evidence)
	}
	if t := x.Rank(d.Odd.Ranks.Min()).Waits[0].Thread; d.Odd.Installed && commlib.IsUsers(x.job.ProgramFrame(t)) {
		f.Summary, f.Advice = wordsInLibrary(d, x.job.Within(t))
		f.Advice += x.checkWould()
	}
	addWays(&f, d)
	return f
}

// addWays tells, of ranks that part inside a Python framework, which of its files each goes through from there.
func addWays(f *snapshot.Finding, d *facts.Divergence) {
	const mostSteps = 4
	for _, b := range append([]facts.Branch{d.Odd}, d.Others...) {
		var steps []string
		files := map[string]bool{b.From.File: true}
		for _, frame := range b.Below {
			if frame.Module == "python" && !files[frame.File] && len(steps) < mostSteps {
				files[frame.File], steps = true, append(steps, frame.Function+" ("+wording.Line(frame.File, frame.Line)+")")
			}
		}
		at := slices.IndexFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.Ranks.Minus(b.Ranks).IsZero() })
		if at >= 0 && b.Installed && steps != nil {
			f.Evidence[at].Details = append(f.Evidence[at].Details, "by way of "+strings.Join(steps, " -> "))
		}
	}
}

// branchPlace writes "main.cpp:50", or else the name of the function that the ranks diverge in.
func branchPlace(b *facts.Branch) string {
	if b.From.File == "" {
		return wording.Name(b.From.Function)
	}
	return wording.Line(b.From.File, b.From.Line)
}

func divergenceWords(d *facts.Divergence) (summary, advice string) {
	const mostOthers = 2
	odd, largest := &d.Odd, &d.Others[0]
	callee, alone := wording.Name(odd.Callee), "alone "
	if d.Tied() {
		alone = ""
	}
	// The others may have made the same call and returned, so this says where the ranks are now.
	summary = wording.Subject(odd.Ranks, "", "") + alone + wording.Agree(odd.Ranks, "is in ", "are in ") + callee + wording.Around(" (", branchPlace(odd), ")")
	if odd.Ended {
		summary = hasEndedScript(odd.Ranks) + " in " + callee
	}
	var rest []string
	for i := range d.Others[:min(len(d.Others), mostOthers)] {
		b := &d.Others[i]
		verb := wording.Agree(b.Ranks, " is in ", " are in ")
		switch {
		case odd.IsBefore(b):
			verb = " went on to "
		case b.Ended:
			verb = wording.Agree(b.Ranks, " has ended its script and is in ", " have ended their scripts and are in ")
		case b.Callee == odd.Callee && b.From.File == "":
			verb += "another call of "
		}
		rest = append(rest, wording.Ranks(b.Ranks)+verb+wording.Name(b.Callee)+wording.Around(" (", branchPlace(b), ")"))
	}
	if len(d.Others) > mostOthers {
		rest = append(rest, "the rest are elsewhere")
	}
	summary += "; " + wording.List(rest, len(rest)) + "."
	switch {
	case odd.Ended, largest.Ended:
		return summary, ""
	case d.Tied():
		return summary, "Every rank must make these calls, in the same order. Look for a branch or a loop count that depends on the rank."
	case branchPlace(odd) == "":
		return summary, "Look for an exception or an early return that takes the ranks apart."
	case largest.IsBefore(odd):
		return summary, fmt.Sprintf("%s to have skipped %s, unless this is a loop in which the others skipped %s. Every rank must make both calls.",
			wording.Subject(odd.Ranks, "seems", "seem"), wording.Name(largest.Callee), callee)
	case !odd.IsBefore(largest):
		return summary, "Look before this for a collective that only some ranks make."
	}
	return summary, callee + " needs the other ranks too. Look for a condition around it that depends on the rank."
}

// wordsInLibrary is for ranks that came to a library from the same line, and diverge inside it.
func wordsInLibrary(d *facts.Divergence, where string) (summary, advice string) {
	odd, largest := &d.Odd, &d.Others[0]
	called := func(b *facts.Branch) string {
		if b.From.File == "" {
			return "called " + wording.Name(b.Callee)
		}
		return "called " + wording.Name(b.Callee) + " from " + branchPlace(b)
	}
	summary = fmt.Sprintf("%s out of step with the others%s: there %s %s, but %s %s.", wording.Subject(odd.Ranks, "is", "are"), where,
		wording.Agree(odd.Ranks, "it", "they"), called(odd), wording.Ranks(largest.Ranks), called(largest))
	return summary, fmt.Sprintf("A library's own code seldom parts by itself. Look before this line for a call of the library that only %s made, or skipped, or gave other arguments.",
		wording.Ranks(odd.Ranks))
}
