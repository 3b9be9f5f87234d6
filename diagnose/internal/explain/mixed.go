package explain

import (
	"fmt"
	"path"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// mixture is the MPIs that some ranks of a program have loaded side by side.
type mixture struct {
	*snapshot.Program
	ranks snapshot.RankSet
	// mpis has first the one that the executable itself uses, as far as that is known.
	mpis []*snapshot.Module
}

// WithMixedLibraries adds what there is to say of two MPIs in one process. That comes first
// where the trouble has to do with them. Otherwise it is a warning, as the second may never be used.
func (x *Explainer) WithMixedLibraries(o Outcome) Outcome {
	for i := range x.job.Programs {
		m := x.mixtureIn(&x.job.Programs[i])
		switch {
		case len(m.mpis) < 2 || m.ranks.IsZero():
		case len(o.Findings) > 0 && !o.Findings[0].Proven && x.troubledBy(m):
			o.Findings = slices.Insert(o.Findings, 0, x.mixedLibraries(m))
		default:
			o.Warnings = append(o.Warnings, x.mixedLibraries(m))
		}
	}
	return o
}

// mixtureIn returns the MPIs of the first rank that has several, and the ranks that have any two.
func (x *Explainer) mixtureIn(p *snapshot.Program) mixture {
	m := mixture{Program: p}
	for i := range p.Modules {
		if mpi := &p.Modules[i]; mpi.MPI != "" {
			m.mpis, m.ranks = append(m.mpis, mpi), m.ranks.Union(p.RanksWith(mpi).Intersect(x.World()))
		}
	}
	m.mpis = slices.DeleteFunc(m.mpis, func(mpi *snapshot.Module) bool { return !p.RanksWith(mpi).Contains(m.ranks.Min()) })
	merit := func(mpi *snapshot.Module) int {
		return slices.Index([]bool{mpi.Path == p.Path, mpi.TakesCalls && slices.Contains(mpi.NeededBy, p.Path),
			slices.Contains(mpi.NeededBy, p.Path), mpi.TakesCalls, mpi.MPI == x.job.MPI, true}, true)
	}
	slices.SortStableFunc(m.mpis, func(a, b *snapshot.Module) int { return merit(a) - merit(b) })
	return m
}

// troubledBy reports whether the job has failed inside MPI or in code that was built for the other one,
// or stands in such code or in its start-up.
func (x *Explainer) troubledBy(m mixture) bool {
	var foreign []string
	for _, mpi := range m.mpis[1:] {
		for _, file := range append([]string{mpi.Path}, mpi.NeededBy...) {
			foreign = append(foreign, path.Base(file))
		}
	}
	isForeign := func(f snapshot.Frame) bool {
		return f.Module != path.Base(m.Path) && slices.Contains(foreign, f.Module)
	}
	fail := x.job.Failure
	if fail == nil || !x.InJob(fail.Rank) {
		return x.AnyRank(func(r *proof.Class) bool { return r.Phase == snapshot.PhaseInitializing }) ||
			slices.ContainsFunc(x.job.Stacks, func(s snapshot.Stack) bool { return slices.ContainsFunc(s.Frames, isForeign) })
	}
	t := x.FailingThread()
	inMPI := fail.Call != nil && !fail.Call.Callback && commlib.ClassOf(fail.Call.Name) != commlib.Abort
	return m.ranks.Contains(fail.Rank) && fail.Kind != snapshot.Killed && (inMPI || (t != nil && slices.ContainsFunc(x.job.Frames(t), isForeign)))
}

func (x *Explainer) mixedLibraries(m mixture) snapshot.Finding {
	const mostNames = 3
	f := x.finding(snapshot.MixedLibraries, m.ranks)
	own, other := m.mpis[0], m.mpis[1]
	count := "two"
	if len(m.mpis) > 2 {
		count = fmt.Sprint(len(m.mpis))
	}
	var origins []string
	for _, mpi := range m.mpis {
		origins = append(origins, m.origin(mpi, mostNames))
		e := snapshot.Evidence{Ranks: m.ranks, Text: mpi.MPI, Details: []string{mpi.Path}}
		for _, dependent := range mpi.NeededBy[:min(len(mpi.NeededBy), mostNames)] {
			e.Details = append(e.Details, "loaded by "+m.chain(dependent)+" -> "+path.Base(mpi.Path))
		}
		if mpi.TakesCalls {
			e.Details = append(e.Details, "it comes first, so it also gets the calls that were compiled for the other")
		}
		if x.failedInside(mpi) {
			e.Details = append(e.Details, fmt.Sprintf("rank %d failed inside it", x.job.Failure.Rank))
		}
		f.Evidence = append(f.Evidence, e)
	}
	if len(m.mpis) == 2 && len(own.NeededBy) == 1 && slices.Equal(own.NeededBy, other.NeededBy) {
		origins = []string{path.Base(own.NeededBy[0]) + " was linked with " + own.MPI, "with " + other.MPI}
	}
	f.Summary = wording.Subject(m.ranks, "has", "have") + " loaded " + count + " MPI libraries: " + wording.List(origins, len(origins)) + "."
	libraries := slices.DeleteFunc(slices.Clone(other.NeededBy), func(file string) bool { return file == m.Path })
	unasked := slices.IndexFunc(m.mpis, func(mpi *snapshot.Module) bool { return len(mpi.NeededBy) == 0 && mpi.Path != m.Path })
	switch {
	case unasked >= 0:
		f.Advice = "Look for " + path.Base(m.mpis[unasked].Path) + " in LD_PRELOAD, and among the libraries that the program opens itself."
	case len(libraries) == 0:
		f.Advice = "Link " + path.Base(m.Path) + " with one MPI: build it afresh with the compiler wrappers of that one alone."
	default:
		f.Advice = "Use a build of " + wording.List(baseNames(libraries), mostNames) + " for " + own.MPI + ", or build everything with " + other.MPI +
			". Check which modules are loaded, and LD_LIBRARY_PATH."
	}
	return f
}

// failedInside reports whether the failing thread is in one of a process's MPIs.
func (x *Explainer) failedInside(mpi *snapshot.Module) bool {
	fail := x.job.Failure
	if fail == nil || !x.InJob(fail.Rank) {
		return false
	}
	t := x.FailingThread()
	return t != nil && !t.LastCall && slices.ContainsFunc(x.job.Frames(t), func(f snapshot.Frame) bool { return f.Module == path.Base(mpi.Path) })
}

// failedInOtherMPI reports whether that is not the MPI which the job runs on. Its status then says nothing in that one's terms.
func (x *Explainer) failedInOtherMPI() bool {
	return slices.ContainsFunc(x.job.Programs, func(p snapshot.Program) bool {
		return slices.ContainsFunc(p.Modules, func(m snapshot.Module) bool { return m.MPI != "" && m.MPI != x.job.MPI && x.failedInside(&m) })
	})
}

// origin says who has asked for an MPI.
func (m mixture) origin(mpi *snapshot.Module, mostNames int) string {
	switch users := baseNames(mpi.NeededBy); {
	case mpi.Path == m.Path:
		return path.Base(m.Path) + " holds " + mpi.MPI
	case len(users) == 0:
		return mpi.MPI + " was preloaded or opened by name"
	case len(users) == 1:
		return users[0] + " was built for " + mpi.MPI
	default:
		return wording.List(users, mostNames) + " were built for " + mpi.MPI
	}
}

// chain writes how a module came in: "solver -> libnetcdf.so.19 -> libhdf5.so.103".
func (m mixture) chain(file string) string {
	text := path.Base(file)
	for seen := []string{file}; ; {
		i := slices.IndexFunc(m.Modules, func(module snapshot.Module) bool { return module.Path == file && len(module.NeededBy) > 0 })
		if i < 0 || slices.Contains(seen, m.Modules[i].NeededBy[0]) {
			return text
		}
		file = m.Modules[i].NeededBy[0]
		text, seen = path.Base(file)+" -> "+text, append(seen, file)
	}
}

func baseNames(files []string) (names []string) {
	for _, file := range files {
		names = append(names, path.Base(file))
	}
	return names
}
