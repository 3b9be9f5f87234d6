package plugins

import (
	"slices"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// This file is about a process that has loaded more than one MPI.

// MPIs returns the modules that each hold a whole MPI, in order. A profiler or a translating
// layer has MPI's interface too, but not the variables of a family.
func MPIs(modules []msgq.Module) (found []msgq.Module) {
	for _, m := range modules {
		if m.Exports("PMPI_Comm_rank") && familyOf(m) != nil {
			found = append(found, m)
		}
	}
	// A static link exports only what its shared libraries ask for.
	if len(found) > 0 && found[0] != modules[0] && defines(modules[0], "PMPI_Comm_rank") && familyOf(modules[0]) != nil {
		found = slices.Insert(found, 0, modules[0])
	}
	return found
}

func defines(m msgq.Module, symbol string) bool {
	_, _, ok := m.Symbol(symbol)
	return ok
}

func familyOf(m msgq.Module) *family {
	if i := slices.IndexFunc(families, func(f family) bool { return defines(m, f.marker) }); i >= 0 {
		return &families[i]
	}
	return nil
}

// ProductOf returns the name and version of one of MPIs.
func ProductOf(p *msgq.Process, mpi msgq.Module) string {
	alone := *p
	alone.Modules = []msgq.Module{mpi}
	return familyOf(mpi).bind(&alone, mpi).Read(p.Memory, nil).Product
}

// bindOneOf binds the first of several MPIs that has been started, or else the very first.
func bindOneOf(p *msgq.Process, mpis []msgq.Module) msgq.Reader {
	bind := func(mpi msgq.Module) msgq.Reader {
		without := *p
		without.Modules = slices.DeleteFunc(slices.Clone(p.Modules), func(m msgq.Module) bool {
			return m != mpi && m != p.Modules[0] && slices.Contains(mpis, m)
		})
		return familyOf(mpi).bindWithArguments(&without, mpi)
	}
	started := slices.IndexFunc(mpis, func(mpi msgq.Module) bool {
		phase := bind(mpi).Read(p.Memory, nil).Phase // with a reader of its own, as one remembers its reads
		return phase != "" && phase != snapshot.PhaseBeforeInit
	})
	return bind(mpis[max(0, started)])
}
