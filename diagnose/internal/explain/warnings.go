package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// floodSize is the number of unexpected messages that slows matching down.
const floodSize = 1000

// Warnings returns what is worth knowing whatever the verdict.
func (x *Explainer) Warnings() []snapshot.Finding {
	return slices.Concat(x.notANumber(), x.deviceWaits(), x.flood(), x.leaks(), x.sameBuffers(), x.freedReceives(snapshot.NoticeFreedLater), x.spareSides(), x.races(false), x.oddSetups())
}

func unexpectedCount(c *proof.Class) int { return c.Queues.Unexpected }

// worst returns the ranks whose count reaches limit, and the one with the most.
func (x *Explainer) worst(limit int, count func(*proof.Class) int) (ranks snapshot.RankSet, top int) {
	ranks = x.Where(func(r *proof.Class) bool { return count(r) >= limit })
	top = ranks.Min()
	for rank := range ranks.All() {
		if count(x.Class(rank)) > count(x.Class(top)) {
			top = rank
		}
	}
	return ranks, top
}

func (x *Explainer) flood() []snapshot.Finding {
	const mostGroups = 5
	ranks, top := x.worst(floodSize, unexpectedCount)
	if ranks.IsZero() {
		return nil
	}
	f := x.finding(snapshot.UnexpectedFlood, ranks)
	most := wording.Count(unexpectedCount(x.Class(top)), "unexpected message")
	f.Summary = wording.Subject(ranks, "holds ", "hold up to ") + most + "."
	f.Advice = "They cost memory and slow down every receive. Receive them sooner, or hold the senders back, as with an occasional MPI_Ssend."
	e := snapshot.Evidence{Ranks: snapshot.NewRankSet(top), Text: most}
	groups := unexpectedGroups(&x.Rank(top).Queues)
	for _, g := range groups[:min(len(groups), mostGroups)] {
		op := &snapshot.Op{Peer: g.Peer, Tag: g.Tag}
		e.Details = append(e.Details, fmt.Sprintf("%s from %s, %s, %s: %s in all", wording.Number(int64(g.Count)),
			x.job.Peer(op), x.job.Tag(op), x.job.CommName(g.CommID, g.Comm), wording.Bytes(g.Bytes)))
	}
	if len(groups) > mostGroups {
		e.Details = append(e.Details, otherGroups(x.Rank(top), unexpectedCount(x.Class(top)), groups, mostGroups))
	}
	f.Evidence = []snapshot.Evidence{e}
	return []snapshot.Finding{f}
}

// otherGroups counts the unexpected messages that are not in the first few groups.
func otherGroups(r *proof.Rank, total int, groups []snapshot.OpGroup, few int) string {
	rest, summed, all := total, 0, len(groups)
	for i, g := range groups {
		if summed += g.Count; i < few {
			rest -= g.Count
		}
	}
	if cut := r.Queues.Cut; cut != nil {
		all = max(all, cut.UnexpectedGroups)
	}
	where := wording.Count(all-few, "other group")
	if all == len(groups) && summed < total { // an older snapshot does not say
		where = "other groups"
	}
	return "and " + wording.Number(int64(rest)) + " more, in " + where
}

// unexpectedGroups sums up unexpected messages by envelope, the most first.
func unexpectedGroups(q *snapshot.Queues) []snapshot.OpGroup {
	if q.Cut != nil && len(q.Cut.UnexpectedBy) > 0 {
		return q.Cut.UnexpectedBy
	}
	var groups []snapshot.OpGroup
	index := map[snapshot.OpGroup]int{}
	for _, op := range q.Unexpected {
		key := snapshot.OpGroup{Comm: op.Comm, CommID: op.CommID, Peer: op.Peer, Tag: op.Tag}
		i, seen := index[key]
		if !seen {
			i, index[key], groups = len(groups), len(groups), append(groups, key)
		}
		groups[i].Count++
		groups[i].Bytes += op.Bytes
	}
	slices.SortStableFunc(groups, func(g, h snapshot.OpGroup) int { return cmp.Compare(h.Count, g.Count) })
	return groups
}

// variants maps each value of a setting to the ranks that have it.
type variants map[string][]snapshot.RankSet

// oddSetups warns of each setting that is not the same on all ranks.
func (x *Explainer) oddSetups() []snapshot.Finding {
	const mostSettings = 10
	levels, libraries := variants{}, variants{}
	for _, level := range []snapshot.ThreadLevel{snapshot.ThreadSingle, snapshot.ThreadFunneled, snapshot.ThreadSerialized, snapshot.ThreadMultiple} {
		if ranks := x.Where(func(r *proof.Class) bool { return r.ThreadLevel == level && r.Started() }); !ranks.IsZero() {
			levels[string(level)] = []snapshot.RankSet{ranks}
		}
	}
	env := map[string]variants{}
	paths := map[string]string{} // one build is one library, wherever it lies
	var sets []snapshot.RankSet
	for _, s := range x.job.Setups {
		ranks := s.Ranks.Intersect(x.World())
		sets = append(sets, ranks)
		if strings.HasPrefix(s.LibraryID, "file-") { // that is no build-id, and differs from node to node
			s.LibraryID = ""
		}
		if id := cmp.Or(s.LibraryID, s.Library); id != "" {
			paths[id] = cmp.Or(paths[id], fmt.Sprintf("%s (build %.12s)", s.Library, cmp.Or(s.LibraryID, "unknown")))
			libraries[paths[id]] = append(libraries[paths[id]], ranks)
		}
		for name, value := range s.Env {
			if env[name] == nil {
				env[name] = variants{}
			}
			env[name][fmt.Sprintf("%q", value)] = append(env[name][fmt.Sprintf("%q", value)], ranks)
		}
	}
	everyone := snapshot.RankSet{}.Union(sets...)
	found := x.odd(x.terms.Name+" library", libraries)
	var reported []string
	for _, s := range x.job.Setups {
		if len(found) > 0 {
			reported = append(reported, s.Library)
		}
	}
	found = slices.Concat(found, x.oddBuilds(reported), x.odd("thread level", levels))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		set := snapshot.RankSet{}.Union(slices.Concat(slices.Collect(maps.Values(env[name]))...)...)
		if unset := everyone.Minus(set); !unset.IsZero() {
			env[name]["not set"] = []snapshot.RankSet{unset}
		}
		found = append(found, x.odd(name, env[name])...)
		if len(found) >= mostSettings {
			break
		}
	}
	return found
}

// rowsOf has a row for each value of a setting, the commonest first.
func rowsOf(setting string, values variants) (rows []snapshot.Evidence) {
	for _, value := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, snapshot.Evidence{Ranks: snapshot.RankSet{}.Union(values[value]...), Text: setting + ": " + value})
	}
	slices.SortStableFunc(rows, func(e, f snapshot.Evidence) int {
		return cmp.Or(cmp.Compare(f.Ranks.Len(), e.Ranks.Len()), cmp.Compare(e.Ranks.Min(), f.Ranks.Min()))
	})
	return rows
}

// odd warns of the ranks whose value of a setting is not the commonest one.
func (x *Explainer) odd(setting string, values variants) []snapshot.Finding {
	if len(values) < 2 {
		return nil
	}
	rows := rowsOf(setting, values)
	ranks := wording.RanksOf(rows[1:])
	f := x.finding(snapshot.SetupDiffers, ranks)
	f.Summary = wording.Subject(ranks, "differs", "differ") + " from the rest in " + setting + "."
	f.Evidence = rows[:min(len(rows), mostRows)]
	f.Advice = "Unless that is meant, make it the same everywhere: ranks that disagree on a library or a protocol can hang."
	return []snapshot.Finding{f}
}
