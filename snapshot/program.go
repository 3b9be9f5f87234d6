package snapshot

// MixedLibraries is a process that has loaded two MPIs. It is a finding where the job's
// trouble has to do with them, and otherwise a warning.
const MixedLibraries Kind = "mixed-libraries"

// Program is an executable that some ranks run.
type Program struct {
	Ranks RankSet `json:"ranks"`
	Path  string  `json:"path"`
	// Command and Folder are those of the first of Ranks. The command's secrets are hidden.
	Command string `json:"command,omitempty"`
	Folder  string `json:"folder,omitempty"`
	// Modules are the executable and its libraries, by path. The plug-ins of MPI and of
	// Python itself are left out.
	Modules []Module `json:"modules,omitempty"`
}

// Module is one build of an executable or a shared library.
type Module struct {
	// Ranks have loaded it. It is absent if all of the program's have.
	Ranks   RankSet `json:"ranks,omitzero"`
	Path    string  `json:"path"`
	BuildID string  `json:"build_id,omitempty"`
	// Size is that of the file in bytes. It is given where there is no build-id.
	Size int64 `json:"size,omitempty"`
	// Linked is set if another module asks the loader for it by name.
	Linked bool `json:"linked,omitempty"`
	// MPI is the name and version of the MPI that it is. It and the fields below are given
	// only where a process has loaded several.
	MPI string `json:"mpi,omitempty"`
	// TakesCalls is set on the MPI that the loader prefers for the calls of all modules.
	TakesCalls bool `json:"takes_calls,omitempty"`
	// NeededBy has the paths of the modules that were linked with an MPI, or with a module
	// that leads to one, in the order of loading. MPI's own layers are passed over.
	NeededBy []string `json:"needed_by,omitempty"`
}

// RanksWith returns the ranks that have loaded one of the program's modules.
func (p *Program) RanksWith(m *Module) RankSet {
	if m.Ranks.IsZero() {
		return p.Ranks
	}
	return m.Ranks
}
