package explain

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// fileRole is what a module is to a program. All ranks should have one build in each role.
type fileRole struct {
	// program is the executable's base name: programs of other names are meant to differ.
	program string
	// name is a linked library's up to its version, or the whole path of one that was opened later.
	// It is empty for the executable.
	name string
}

func roleOf(p *snapshot.Program, m *snapshot.Module) fileRole {
	role := fileRole{program: path.Base(p.Path)}
	switch {
	case m.Path == p.Path:
	case m.Linked:
		role.name, _, _ = strings.Cut(path.Base(m.Path), ".so")
	default:
		role.name = m.Path
	}
	return role
}

// buildOf tells a module's builds apart. It is empty if nothing does.
func buildOf(m *snapshot.Module) string {
	switch {
	case m.BuildID != "":
		return fmt.Sprintf("build %.12s", m.BuildID)
	case m.Size > 0:
		return wording.Count(int(m.Size), "byte")
	}
	return ""
}

// buildsByRole returns the builds in each role. One build is one file, wherever it lies.
func (x *Explainer) buildsByRole(skip []string) map[fileRole]variants {
	roles, paths := map[fileRole]variants{}, map[[2]string]string{}
	for i := range x.job.Programs {
		p := &x.job.Programs[i]
		for k := range p.Modules {
			m := &p.Modules[k]
			role, build, ranks := roleOf(p, m), buildOf(m), p.RanksWith(m).Intersect(x.World())
			if build == "" || ranks.IsZero() || slices.Contains(skip, m.Path) {
				continue
			}
			if roles[role] == nil {
				roles[role] = variants{}
			}
			key := [2]string{role.name, build}
			if paths[key] == "" {
				paths[key] = m.Path + " (" + build + ")"
			}
			roles[role][paths[key]] = append(roles[role][paths[key]], ranks)
		}
	}
	return roles
}

// oddBuilds warns of ranks whose executable or libraries are not those of their peers. A node with
// another system differs in many files, and gets one warning. It leaves out the files in skip.
func (x *Explainer) oddBuilds(skip []string) (found []snapshot.Finding) {
	const mostWarnings, mostNames = 4, 3
	roles := x.buildsByRole(skip)
	maps.DeleteFunc(roles, func(_ fileRole, builds variants) bool { return len(builds) < 2 })
	var groups []snapshot.RankSet
	var names [][]string
	var evidence [][]snapshot.Evidence
	for _, role := range slices.SortedFunc(maps.Keys(roles), func(r, s fileRole) int {
		return slices.Compare([]string{r.program, r.name}, []string{s.program, s.name})
	}) {
		name := path.Base(role.name)
		if role.name == "" {
			name = "the executable"
		}
		rows := rowsOf(name, roles[role])
		if overlap(rows) { // a process may have two versions, and load one of them late
			continue
		}
		ranks := wording.RanksOf(rows[1:])
		i := slices.IndexFunc(groups, ranks.Equal)
		if i < 0 && len(groups) == mostWarnings {
			continue
		} else if i < 0 {
			i, groups, names, evidence = len(groups), append(groups, ranks), append(names, nil), append(evidence, nil)
		}
		names[i], evidence[i] = append(names[i], name), append(evidence[i], rows...)
	}
	for i, ranks := range groups {
		f := x.finding(snapshot.SetupDiffers, ranks)
		f.Summary = wording.Subject(ranks, "has", "have") + " another build of " + wording.List(names[i], mostNames) + " than the rest."
		f.Evidence = evidence[i][:min(len(evidence[i]), mostRows)]
		f.Advice = "Unless that is meant, give every node the same files: look for an old copy, a rebuild while the job started, or another PATH or LD_LIBRARY_PATH."
		found = append(found, f)
	}
	return found
}

func overlap(rows []snapshot.Evidence) bool {
	total := 0
	for _, row := range rows {
		total += row.Ranks.Len()
	}
	return total > wording.RanksOf(rows).Len()
}
