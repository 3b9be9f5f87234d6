package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// causes explains the knots of the graph. Knots that come from the same lines
// of the program are one cause.
func (a *analysis) causes(knots [][]node, proven bool) []cause {
	causes, knots := a.disputed(knots)
	disputes := len(causes)
	var (
		absences, transfers []node
		misses              missList
		alike               = map[string][][]node{}
		inTurn              []string
	)
	for _, knot := range knots {
		switch a.Nodes[knot[0]].Meaning {
		case proof.StartUpNode:
			causes = append(causes, cause{a.stuckInInit(), knot})
		case proof.AbsenceNode:
			absences = append(absences, knot...)
		case proof.TransferNode:
			transfers = append(transfers, knot...)
		default:
			if found := a.nearMisses(a.owners(knot)); len(found) > 0 && !a.explainedOtherwise(knot, found) {
				misses.add(found, knot)
				continue
			}
			key := a.sites(a.owners(knot))
			if alike[key] == nil {
				inTurn = append(inTurn, key)
			}
			alike[key] = append(alike[key], knot)
		}
	}
	absences = a.explainAbsences(absences, &misses)
	if len(absences) > 0 {
		causes = append(causes, cause{a.missingParticipant(absences), absences})
	}
	causes = append(causes, a.transferCauses(transfers)...)
	causes = append(causes, a.mismatches(misses)...)
	for _, key := range inTurn {
		f, ok := a.collectiveMismatch(alike[key])
		if !ok {
			f = a.cycle(alike[key])
		}
		causes = append(causes, cause{f, slices.Concat(alike[key]...)})
	}
	for i := range causes {
		causes[i].Proven = proven
		a.refine(&causes[i], i < disputes)
	}
	return causes
}

// explainedOtherwise reports whether a knot has a likelier cause than its near misses.
func (a *analysis) explainedOtherwise(knot []node, misses []nearMiss) bool {
	return (a.isRank(knot[0]) && slices.ContainsFunc(misses, a.heldBack)) || a.outranks(a.partingOf(knot), misses)
}

// refine adds to a cause what the ranks' stacks and other threads say of it.
func (a *analysis) refine(c *cause, disputed bool) {
	switch c.Kind {
	case snapshot.Cycle, snapshot.CollectiveMismatch, snapshot.MissingParticipant, snapshot.StalledTransfer:
	default:
		return
	}
	if len(c.roots) == 0 {
		return
	}
	if p := a.partingOf(c.roots); p != nil && !disputed && (a.Nodes[c.roots[0]].Meaning != proof.TransferNode || !a.IsLoss(c.roots[0])) {
		a.explainParting(&c.Finding, p)
	}
	a.explainEndedScript(&c.Finding)
	a.explainHeldLock(&c.Finding)
	a.explainEpoch(&c.Finding)
	a.explainUnstarted(&c.Finding)
	if !disputed {
		a.explainForced(&c.Finding, a.owners(c.roots).Union(a.directWaiters(c.roots[:1]).Intersect(wording.RanksOf(c.Evidence))))
	}
}

// sites returns a key for the set of calls that the ranks wait in.
func (a *analysis) sites(ranks snapshot.RankSet) string {
	type site struct {
		name, file string
		line       int
	}
	seen := map[site]bool{}
	var sites []string
	for r := range a.ClassesAmong(ranks) {
		for _, w := range r.Waits {
			if s := (site{w.Call.Name, w.Call.File, w.Call.Line}); !seen[s] {
				seen[s], sites = true, append(sites, s.name+" "+wording.Line(s.file, s.line))
			}
		}
	}
	slices.Sort(sites)
	return strings.Join(sites, "\x00")
}

// callNames lists the functions that the ranks wait in.
func (a *analysis) callNames(ranks snapshot.RankSet) string {
	names := map[string]bool{}
	for r := range a.ClassesAmong(ranks) {
		if r.Blocked {
			names[r.WorkerSyscall] = true
		}
		for i := range r.Waits {
			names[waitName(&r.Waits[i])] = true
		}
	}
	return wording.List(slices.Sorted(maps.Keys(names)), 3)
}

// waitName names a call, or the nonblocking collective that is all it waits on.
func waitName(w *proof.ClassWait) string {
	if w.Len() == 1 && w.Collectives == 1 && w.FirstCollective.Name != "" {
		return w.FirstCollective.Name
	}
	return w.Call.Name
}

// explainAbsences moves to misses the absences that a near miss accounts for,
// and returns the rest.
func (a *analysis) explainAbsences(absences []node, misses *missList) []node {
	rest := map[node]bool{}
	for _, n := range absences {
		rest[n] = true
	}
	var found []nearMiss
	var start []node
	for rank := range a.directWaiters(absences).All() {
		if miss, ok := a.nearMiss(rank); ok {
			found, start = append(found, miss), append(start, a.Awaited(node(rank))...)
		}
	}
	var roots []node
	waitgraph.Flood(start, a.Awaited, func(n node) bool {
		if rest[n] {
			roots = append(roots, n)
			delete(rest, n)
		}
		return a.Nodes[n].Meaning == proof.LinkNode
	})
	if len(found) == 0 || (len(roots) > 0 && a.explainedOtherwise(roots, closest(found))) {
		return absences
	}
	misses.add(closest(found), roots)
	return slices.DeleteFunc(absences, func(n node) bool { return !rest[n] })
}

func (a *analysis) missingParticipant(absences []node) snapshot.Finding {
	missing, waiters := a.owners(absences), a.directWaiters(absences)
	roles := map[proof.Role]bool{}
	exited := true
	for rank := range missing.All() {
		roles[a.Class(rank).Role] = true
		exited = exited && a.Class(rank).State == snapshot.StateExited
	}
	state := wording.Subject(missing, "has finalized or exited", "have finalized or exited")
	if exited {
		state = wording.Subject(missing, "has exited", "have exited")
	} else if !roles[proof.Left] && a.Class(missing.Min()).ScriptEnded {
		state = endedScript(missing) + " in MPI_Finalize"
	} else if !roles[proof.Left] {
		state = wording.Subject(missing, "is already in MPI_Finalize", "are already in MPI_Finalize")
	}
	f := a.finding(snapshot.MissingParticipant, missing)
	f.Summary = fmt.Sprintf("%s, but %s still %s for %s in %s.", state, wording.Ranks(waiters),
		wording.Agree(waiters, "waits", "wait"), wording.Agree(missing, "it", "them"), a.callNames(waiters))
	f.Evidence = append(a.evidence(missing, nil), a.evidence(waiters, nil)...)
	f.Advice = fmt.Sprintf("Look for an early return, an error path or a shorter loop that lets %s skip the matching call.", wording.Ranks(missing))
	if exit := a.Class(missing.Min()).Exit; exit != nil && exit.Code != 0 && commlib.IsEmbedded(a.job.MPI) {
		f.Advice = fmt.Sprintf("See the output of rank %d for its exception. The errors of the others follow from that one.", missing.Min())
	}
	if waiters.IsZero() || commlib.IsEmbedded(a.job.MPI) {
		return f
	}
	// In these, the missing rank may well have made the call.
	switch key, collective := a.collectiveOf(waiters.Min()); {
	case collective && a.onWindow(waiters):
		f.Advice = "Count the fences on each rank: with one too many or too few, MPI_Win_fence pairs with another rank's MPI_Win_free." + a.traceWould(waiters, "counts them")
	case collective && !a.Class(waiters.Min()).Waits[0].Class.IsCollective():
		f.Advice = "Every rank must start the same nonblocking collectives, in the same order. Look for one that is skipped or swapped." + a.traceWould(waiters, "names it")
	case collective && commlib.ClassOf(key.Name) == commlib.Collective:
		f.Advice += " Or it has passed the call, with another root or count." + a.traceWould(waiters, "tells which")
	}
	return f
}

// traceWould returns a sentence that recommends the trace, unless the ranks have it.
func (a *analysis) traceWould(ranks snapshot.RankSet, does string) string {
	if !a.InJob(ranks.Min()) || a.Class(ranks.Min()).Queues.Traced || commlib.IsEmbedded(a.job.MPI) {
		return ""
	}
	return " `pdbg run --trace` " + does + "."
}

// onWindow reports whether one of the ranks waits in a call on a window that is there already.
func (a *analysis) onWindow(ranks snapshot.RankSet) bool {
	return a.anyWait(ranks, func(w proof.ClassWait) bool {
		row := commlib.CallOf(w.Call.Name)
		return row.Object == commlib.Window && !row.MakesComm
	})
}

// collectiveOf returns the collective, blocking or not, that is all a rank waits in.
func (a *analysis) collectiveOf(rank int) (proof.CollectiveKey, bool) {
	if r := a.Class(rank); len(r.Waits) == 1 {
		switch w := &r.Waits[0]; {
		case w.Class.IsCollective():
			return proof.CollectiveKey{Name: w.Call.Name, Comm: w.Call.CommID}, true
		case w.Collectives > 0 && w.Collectives == w.Len():
			name := w.FirstCollective.Name
			if name == "" {
				name = "a nonblocking collective"
			}
			return proof.CollectiveKey{Name: name, Comm: w.FirstCollective.Comm}, true
		}
	}
	return proof.CollectiveKey{}, false
}

// collectiveMismatch explains knots whose ranks are all in collectives, but
// not in the same one.
func (a *analysis) collectiveMismatch(knots [][]node) (snapshot.Finding, bool) {
	// Ranks outside a knot count towards the collective that they are in.
	crowds := map[proof.CollectiveKey][]int{}
	for rank := range a.Len() {
		if key, ok := a.collectiveOf(rank); ok {
			crowds[key] = append(crowds[key], rank)
		}
	}
	var odd, all []int
	var summary string
	for _, knot := range knots {
		var keys []proof.CollectiveKey
		seen := map[proof.CollectiveKey]bool{}
		for rank := range a.owners(knot).All() {
			key, ok := a.collectiveOf(rank)
			if !ok {
				return snapshot.Finding{}, false
			}
			if !seen[key] {
				seen[key], keys = true, append(keys, key)
			}
		}
		if len(keys) < 2 {
			return snapshot.Finding{}, false
		}
		slices.SortStableFunc(keys, func(k, l proof.CollectiveKey) int { return len(crowds[k]) - len(crowds[l]) })
		tie := len(crowds[keys[len(keys)-1]]) == len(crowds[keys[len(keys)-2]])
		var parts []string
		for i, key := range keys {
			all = append(all, crowds[key]...)
			if tie || i < len(keys)-1 {
				odd = append(odd, crowds[key]...)
			}
			if summary == "" {
				crowd := snapshot.NewRankSet(crowds[key]...)
				parts = append(parts, fmt.Sprintf("%s %s in %s", wording.Ranks(crowd), wording.Agree(crowd, "is", "are"), a.collectiveName(key)))
			}
		}
		if summary == "" {
			summary = wording.Capital(wording.List(parts[:len(parts)-1], 3)) + ", but " + parts[len(parts)-1] + "."
		}
	}
	ranks := snapshot.NewRankSet(odd...)
	f := a.finding(snapshot.CollectiveMismatch, ranks)
	f.Summary = summary
	f.Evidence = append(a.evidence(ranks, nil), a.evidence(snapshot.NewRankSet(all...).Minus(ranks), nil)...)
	f.Advice = "All members of a communicator must call the same collectives in the same order. Look for a branch or a loop count that depends on the rank."
	if a.anyWait(snapshot.NewRankSet(all...), func(w proof.ClassWait) bool { return commlib.CallOf(w.Call.Name).Flow != 0 }) {
		f.Advice += " A rank may also have passed the first call, with another root or count." + a.traceWould(ranks, "tells which")
	}
	return f, true
}

func (a *analysis) collectiveName(key proof.CollectiveKey) string {
	if key.Comm == "" || commlib.CallOf(key.Name).OnHiddenComm() {
		return key.Name
	}
	return key.Name + " on " + a.job.CommName(key.Comm, "")
}

// hasClass reports whether one of the ranks waits in a call of the class.
func (a *analysis) hasClass(ranks snapshot.RankSet, class commlib.Class) bool {
	return a.anyWait(ranks, func(w proof.ClassWait) bool { return w.Class == class })
}

func (a *analysis) anyWait(ranks snapshot.RankSet, holds func(proof.ClassWait) bool) bool {
	for r := range a.ClassesAmong(ranks) {
		if slices.ContainsFunc(r.Waits, holds) {
			return true
		}
	}
	return false
}
