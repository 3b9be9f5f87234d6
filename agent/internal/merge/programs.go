package merge

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/snapshot"
)

// joinPrograms joins the programs of some parts, by their paths.
func joinPrograms(parts []snapshot.Job) (programs []snapshot.Program) {
	byPath := map[string][]*snapshot.Program{}
	for i := range parts {
		for k := range parts[i].Programs {
			p := &parts[i].Programs[k]
			byPath[p.Path] = append(byPath[p.Path], p)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		programs = append(programs, joinProgram(byPath[path]))
	}
	return programs
}

func joinProgram(parts []*snapshot.Program) snapshot.Program {
	joined := *slices.MinFunc(parts, func(p, q *snapshot.Program) int { return cmp.Compare(p.Ranks.Min(), q.Ranks.Min()) })
	// Nearly always all ranks have the same modules, and only the first list is taken apart.
	usual := *parts[0]
	var alike, all []snapshot.RankSet
	others := []*snapshot.Program{&usual}
	for _, p := range parts {
		all = append(all, p.Ranks)
		if slices.EqualFunc(p.Modules, usual.Modules, func(m, n snapshot.Module) bool {
			return m.Ranks.IsZero() && n.Ranks.IsZero() && sameModule(&m, &n)
		}) {
			alike = append(alike, p.Ranks)
		} else {
			others = append(others, p)
		}
	}
	joined.Ranks, usual.Ranks = snapshot.RankSet{}.Union(all...), usual.Ranks.Union(alike...)
	if len(others) > 1 {
		joined.Modules = joinModules(others, joined.Ranks)
	}
	return joined
}

// joinModules lists each module once, with the ranks that have it unless that is everyone.
func joinModules(parts []*snapshot.Program, everyone snapshot.RankSet) (modules []snapshot.Module) {
	var seen interner
	for _, p := range parts {
		for i := range p.Modules {
			m := &p.Modules[i]
			if seen.add(moduleKey(seen.key[:0], m), p.RanksWith(m)) == len(modules) {
				modules = append(modules, *m)
			}
		}
	}
	for i := range modules {
		if modules[i].Ranks = seen.ranks(i); modules[i].Ranks.Equal(everyone) {
			modules[i].Ranks = snapshot.RankSet{}
		}
	}
	slices.SortStableFunc(modules, func(m, n snapshot.Module) int {
		return cmp.Or(cmp.Compare(m.Path, n.Path), cmp.Compare(m.Ranks.Min(), n.Ranks.Min()))
	})
	return modules
}

func sameModule(m, n *snapshot.Module) bool {
	return m.Path == n.Path && m.BuildID == n.BuildID && m.Size == n.Size && m.Linked == n.Linked &&
		m.MPI == n.MPI && m.TakesCalls == n.TakesCalls && slices.Equal(m.NeededBy, n.NeededBy)
}

func moduleKey(key []byte, m *snapshot.Module) []byte {
	key = appendFields(appendFields(key, m.Path, m.BuildID, m.MPI), m.NeededBy...)
	return strconv.AppendBool(strconv.AppendBool(strconv.AppendInt(key, m.Size, 36), m.Linked), m.TakesCalls)
}
