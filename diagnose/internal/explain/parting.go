package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// AddParting gives a finding the branch at which its ranks have parted, and a sentence on what that has done.
func AddParting(f *snapshot.Finding, job *snapshot.Job, p snapshot.Parting) {
	if p.Ranks.Union(p.Others).Max() >= job.Len() {
		return
	}
	f.Values = p.Values
	if len(p.Branches) > 0 {
		f.Branch, f.OtherBranches = &p.Branches[0], p.Branches[1:]
	}
	switch {
	case p.Stray != nil:
		from := wording.Line(p.Stray.Caller.File, p.Stray.Caller.Line)
		if function := p.Stray.Caller.Function; function != "" {
			from = wording.Name(function) + " (" + from + ")"
		}
		others := p.Ranks.Union(p.Others).Minus(p.Stray.Ranks)
		f.Parted = fmt.Sprintf("%s an %s from %s that %s did not, and the next one of %s took its turn.", wording.Subject(p.Stray.Ranks, "made", "made"),
			p.Stray.Call, from, wording.Ranks(others), wording.Ranks(others))
	case f.Branch == nil:
		f.Parted = "The ranks are at one line, but not with the same values."
		return
	case slices.ContainsFunc(f.OtherBranches, func(b snapshot.Branch) bool { return b.Effect != f.Branch.Effect || !b.Ranks.Equal(f.Branch.Ranks) }):
		f.Parted = "More than one branch can have taken these ranks apart."
		return
	default:
		f.Parted = effect(job, f.Branch, p.Ranks.Union(p.Others).Minus(f.Branch.Ranks), p)
	}
	// The advice on different collectives is to look for a branch, which this has found.
	isDecision := len(p.Branches) == 1 && slices.Contains([]snapshot.Effect{snapshot.Skips, snapshot.LeavesLoop, snapshot.Diverts}, f.Branch.Effect)
	if isDecision && f.Kind == snapshot.CollectiveMismatch && commlib.TermsOf(job).Traceable {
		f.Advice = "Make that decision the same on all of these ranks, or move the call out of it."
		if job.At(p.Ranks.Min()).Queues.Trace == nil {
			f.Advice += " If it should be the same already, the cause lies before this look: `pdbg run --trace` keeps the last collectives."
		}
	}
}

func effect(job *snapshot.Job, b *snapshot.Branch, others snapshot.RankSet, p snapshot.Parting) string {
	waiting := p.Others
	if !b.Ranks.Intersect(p.Others).IsZero() {
		waiting = p.Ranks
	}
	if b.Ranks.Max() >= job.Len() || waiting.IsZero() || b.Ranks.IsZero() {
		return ""
	}
	call, unless := "call", ""
	if first, last := job.At(waiting.Min()).Call, job.At(waiting.Max()).Call; first != nil && last != nil && (first.Name == last.Name || first.Via != "") {
		call = cmp.Or(wording.Name(first.Via), first.Name)
	}
	if job.At(b.Ranks.Min()).ScriptEnded {
		unless = ", unless an exception has ended " + wording.Agree(b.Ranks, "its script", "their scripts")
	}
	theirCall := fmt.Sprintf("the %s that %s %s in", call, wording.Ranks(waiting), wording.Agree(waiting, "waits", "wait"))
	switch b.Effect {
	case snapshot.Skips:
		return wording.Subject(b.Ranks, "is ahead: it", "are ahead: they") + " skipped " + theirCall + unless + "."
	case snapshot.LeavesLoop:
		return wording.Subject(b.Ranks, "is ahead: it has", "are ahead: they have") + " left the loop around " + theirCall + unless + "."
	case snapshot.Withholds:
		return wording.Subject(b.Ranks, "seems", "seem") + " to have skipped the counterpart of " + theirCall + "."
	case snapshot.Holds:
		return wording.Subject(b.Ranks, "has", "have") + " not left a part of the program that " + wording.Ranks(others) + wording.Agree(others, " does", " do") +
			" not run. What led to that lies before this look."
	case snapshot.Shifts:
		return "The ranks seem to have parted before these calls: a collective that only some made was matched with the others' next."
	}
	return wording.Subject(b.Ranks, "is", "are") + " elsewhere, and neither ahead of " + wording.Ranks(others) + " nor behind" + unless + "."
}
