package capture

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// readProgram says what the rank runs. Where that has two MPIs it also puts the process's
// modules in the loader's order, so call it before binding anything to them.
func (r *Rank) readProgram() snapshot.Program {
	p := r.Process
	program := snapshot.Program{Ranks: snapshot.NewRankSet(r.rank), Path: p.Exe}
	if r.live {
		program.Command = commandLine(p.PID)
		program.Folder, _ = os.Readlink(procfs.Path(p.PID, "cwd")) // empty if it has just ended
	}
	modules, needed := p.Modules(), map[string]bool{}
	for _, m := range modules {
		_, names := m.Dependencies()
		for _, name := range names {
			needed[name] = true
		}
	}
	mixed := mixedMPIs(p)
	for _, m := range modules {
		entry, isMixed := mixed[m]
		entry.Path, entry.BuildID, entry.Linked = m.Path(), m.BuildID(), needed[commlib.NameForLoader(m)]
		if entry.BuildID == "" {
			entry.Size = m.FileSize()
		}
		if isMixed || entry.Path == p.Exe || (strings.HasPrefix(entry.Path, "/") && !commlib.IsPluginPath(entry.Path)) {
			program.Modules = append(program.Modules, entry)
		}
	}
	slices.SortFunc(program.Modules, func(m, n snapshot.Module) int { return cmp.Compare(m.Path, n.Path) })
	return program
}

// Programs returns what the rank ran when it was last read, for a job's part. A nil rank has none.
func (r *Rank) Programs() []snapshot.Program {
	if r == nil || !r.HasLibrary() {
		return nil
	}
	return []snapshot.Program{r.program}
}

// commandLine returns a process's command, with its secrets hidden.
func commandLine(pid int) string {
	const longest = 1024
	data, _ := procfs.Read(procfs.Path(pid, "cmdline"), longest) // a process that has gone has none
	line := secrets.CommandLine(strings.Split(strings.TrimRight(string(data), "\x00"), "\x00"))
	if len(line) > longest {
		return strings.ToValidUTF8(line[:longest], "") + "..."
	}
	return line
}

// mixedMPIs says how each MPI came into a process that has several. It is empty for any other.
func mixedMPIs(p *attach.Process) map[*attach.Module]snapshot.Module {
	if len(plugins.MPIs(readers.ForPlugins(p).Modules)) < 2 {
		return nil
	}
	ordered := p.LearnLoadOrder()
	mp, libraries := readers.ForPlugins(p), commlib.Inspect(p.Modules())
	found := map[*attach.Module]snapshot.Module{}
	var queue []*attach.Module
	for i, mpi := range plugins.MPIs(mp.Modules) {
		m := mpi.(*attach.Module)
		// What is linked statically keeps its calls to itself.
		takesCalls := i == 0 && ordered && m.Path() != p.Exe && libraries.LoadedAtStart(m)
		found[m], queue = snapshot.Module{MPI: cmp.Or(plugins.ProductOf(mp, m), "MPI"), TakesCalls: takesCalls}, append(queue, m)
	}
	for i := 0; i < len(queue); i++ {
		entry := found[queue[i]]
		for _, dependent := range libraries.Dependents(queue[i]) {
			entry.NeededBy = append(entry.NeededBy, dependent.Path())
			if m := dependent.(*attach.Module); !slices.Contains(queue, m) {
				queue = append(queue, m)
			}
		}
		found[queue[i]] = entry
	}
	return found
}
