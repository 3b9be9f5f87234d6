package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// causes explains the knots of the graph. Knots that come from the same lines
// of the program are one cause.
func (a *analysis) causes(knots [][]node, proven bool) []cause {
	causes, knots := a.disputed(knots)
	var (
		absences, transfers []node
		misses              missList
		alike               = map[string][][]node{}
		inTurn              []string
	)
	for _, knot := range knots {
		switch a.info[knot[0]].meaning {
		case aStartUp:
			causes = append(causes, cause{a.stuckInInit(), knot})
		case anAbsence:
			absences = append(absences, knot...)
		case aTransfer:
			transfers = append(transfers, knot...)
		default:
			if found := a.nearMisses(a.owners(knot)); len(found) > 0 {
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
	}
	return causes
}

// sites returns a key for the set of calls that the ranks wait in.
func (a *analysis) sites(ranks snapshot.RankSet) string {
	type site struct {
		name, file string
		line       int
	}
	seen := map[site]bool{}
	var sites []string
	for rank := range ranks.All() {
		for _, w := range a.ranks[rank].waits {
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
	for rank := range ranks.All() {
		for i := range a.ranks[rank].waits {
			names[waitName(&a.ranks[rank].waits[i])] = true
		}
	}
	return wording.List(slices.Sorted(maps.Keys(names)), 3)
}

// waitName names a call, or the nonblocking collective that is all it waits on.
func waitName(w *wait) string {
	if w.Len() == 1 && len(w.Collectives) == 1 && w.Collectives[0].Name != "" {
		return w.Collectives[0].Name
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
		return a.info[n].meaning == aLink
	})
	if len(found) > 0 {
		misses.add(closest(found), roots)
	}
	return slices.DeleteFunc(absences, func(n node) bool { return !rest[n] })
}

func (a *analysis) missingParticipant(absences []node) snapshot.Finding {
	missing, waiters := a.owners(absences), a.directWaiters(absences)
	roles := map[role]bool{}
	exited := true
	for rank := range missing.All() {
		roles[a.ranks[rank].role] = true
		exited = exited && a.ranks[rank].State == snapshot.StateExited
	}
	state := wording.Subject(missing, "has finalized or exited", "have finalized or exited")
	if exited {
		state = wording.Subject(missing, "has exited", "have exited")
	} else if !roles[left] {
		state = wording.Subject(missing, "is already in MPI_Finalize", "are already in MPI_Finalize")
	}
	f := a.finding(snapshot.MissingParticipant, missing)
	f.Summary = fmt.Sprintf("%s, but %s still %s for %s in %s.", state, wording.Ranks(waiters),
		wording.Agree(waiters, "waits", "wait"), wording.Agree(missing, "it", "them"), a.callNames(waiters))
	f.Evidence = append(a.evidence(missing, nil), a.evidence(waiters, nil)...)
	f.Advice = fmt.Sprintf("Look for an early return, an error path or a shorter loop that lets %s skip the matching call.", wording.Ranks(missing))
	return f
}

// collectiveOf returns the collective, blocking or not, that is all a rank waits in.
func (a *analysis) collectiveOf(rank int) (collectiveKey, bool) {
	if r := &a.ranks[rank]; len(r.waits) == 1 {
		switch w := &r.waits[0]; {
		case w.class.IsCollective():
			return collectiveKey{w.Call.Name, w.Call.CommID}, true
		case len(w.Collectives) > 0 && len(w.Collectives) == w.Len():
			name := w.Collectives[0].Name
			if name == "" {
				name = "a nonblocking collective"
			}
			return collectiveKey{name, w.Collectives[0].CommID}, true
		}
	}
	return collectiveKey{}, false
}

// collectiveMismatch explains knots whose ranks are all in collectives, but
// not in the same one.
func (a *analysis) collectiveMismatch(knots [][]node) (snapshot.Finding, bool) {
	// Ranks outside a knot count towards the collective that they are in.
	crowds := map[collectiveKey][]int{}
	for rank := range a.ranks {
		if key, ok := a.collectiveOf(rank); ok {
			crowds[key] = append(crowds[key], rank)
		}
	}
	var odd, all []int
	var summary string
	for _, knot := range knots {
		var keys []collectiveKey
		seen := map[collectiveKey]bool{}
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
		slices.SortStableFunc(keys, func(k, l collectiveKey) int { return len(crowds[k]) - len(crowds[l]) })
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
	return f, true
}

func (a *analysis) collectiveName(key collectiveKey) string {
	if key.comm == "" || commlib.CallOf(key.name).OnHiddenComm() {
		return key.name
	}
	return key.name + " on " + a.job.CommName(key.comm, "")
}

// stalledTransfer explains operations that lack no participant.
func (a *analysis) stalledTransfer(nodes []node) snapshot.Finding {
	var ends []int
	var example operation
	for _, n := range nodes {
		if o, ok := a.transfers[n]; ok {
			peer, _ := a.partner(o)
			ends = append(ends, o.rank, peer)
			if example.Op == nil || (example.internal && !o.internal) {
				example = o
			}
		}
	}
	ranks := a.directWaiters(nodes).Union(snapshot.NewRankSet(ends...))
	f := a.finding(snapshot.StalledTransfer, ranks)
	f.Evidence = a.evidence(ranks, nil)
	f.Summary = fmt.Sprintf("%s in %s with no rank missing, and yet nothing advanced.", wording.Subject(ranks, "is", "are"), a.callNames(ranks))
	f.Advice = "Unless the data is large enough to take this long, suspect the MPI library or the network, not the program. Look again, then try another transport."
	if example.Op != nil {
		from, _ := a.partner(example)
		to := example.rank
		if example.list == snapshot.ListSends {
			from, to = to, from
		}
		f.Summary = fmt.Sprintf("A send of rank %d and a receive of rank %d match (%s), and yet the transfer did not advance.", from, to, wording.Bytes(example.Bytes))
		if example.Partitions > 0 && a.inJob(from) {
			a.unreadyPartitions(&f, from, to)
		}
	}
	return f
}

// hasClass reports whether one of the ranks waits in a call of the class.
func (a *analysis) hasClass(ranks snapshot.RankSet, class commlib.Class) bool {
	for rank := range ranks.All() {
		if slices.ContainsFunc(a.ranks[rank].waits, func(w wait) bool { return w.class == class }) {
			return true
		}
	}
	return false
}
