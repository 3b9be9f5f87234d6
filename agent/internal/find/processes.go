package find

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// launcherName matches launchers and their daemons. The kernel cuts names at
// 15 bytes.
var launcherName = regexp.MustCompile(`^(mpirun|mpiexec|orterun|orted$|prterun|prted$|prte$|prun$|hydra_pmi_proxy|hydra_bstrap|srun$|slurmstepd|aprun$|palsd$|flux-shell|mpispawn$|` + torchAgent + `$)`)

// process is one process of this machine.
type process struct {
	procfs.Stat
	pid      int
	env      procfs.Environ // empty for another user's
	identity identity
	parent   *process
	children []*process
	// hadChildren is set if some of its children have exited.
	hadChildren bool
}

// machine is the live processes of this machine at one moment.
type machine struct {
	host  string
	all   []*process
	byPID map[int]*process
}

func scan() (*machine, error) {
	pids, err := procfs.IDs("/proc")
	if err != nil {
		return nil, err
	}
	m := &machine{byPID: map[int]*process{}}
	m.host, _ = os.Hostname()
	unreaped := map[int]bool{}
	for _, pid := range pids {
		stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
		if err != nil || (stat.State() == snapshot.StateExited && stat.Threads <= 1) {
			unreaped[stat.Parent] = true
			continue
		}
		p := &process{Stat: stat, pid: pid}
		if !stat.Kernel {
			p.env, _ = procfs.ReadEnviron(pid)
			p.identity = identify(p.env)
		}
		m.all, m.byPID[pid] = append(m.all, p), p
	}
	for _, p := range m.all {
		p.hadChildren = p.Reaped || unreaped[p.pid]
		// A parent is older than its child, unless its id was reused.
		if parent := m.byPID[p.Parent]; parent != nil && parent != p && parent.Started <= p.Started {
			p.parent, parent.children = parent, append(parent.children, p)
		}
	}
	m.identifyTorch()
	m.identifyUnlaunched()
	return m, nil
}

// lineage returns the process and its ancestors.
func (p *process) lineage() (line []*process) {
	for ; p != nil && len(line) < 256; p = p.parent {
		line = append(line, p)
	}
	return line
}

// under reports whether p is ancestor or descends from it.
func (p *process) under(ancestor *process) bool { return slices.Contains(p.lineage(), ancestor) }

// subtree returns the process and its descendants, parents first.
func (p *process) subtree() []*process {
	tree := []*process{p}
	for i := 0; i < len(tree) && i < 1<<16; i++ {
		tree = append(tree, tree[i].children...)
	}
	return tree
}

func (p *process) isLauncher() bool { return launcherName.MatchString(p.Name) }

// IsLauncher reports whether a command's name is that of a launcher or of its daemon.
func IsLauncher(command string) bool { return launcherName.MatchString(filepath.Base(command)) }

// ServesOthers reports whether a daemon of that name may run other jobs too: a scheduler's, or
// one of a persistent PRRTE. A node's daemon does not show whether its launcher is persistent.
func ServesOthers(name string) bool {
	return ServesScheduler(name) || name == "prte" || name == "prted" || name == "orted"
}

// ServesScheduler reports whether a daemon of that name belongs to a scheduler, and
// starts tasks of every kind for it.
func ServesScheduler(name string) bool {
	return name == "slurmstepd" || name == "palsd" || name == "flux-shell"
}

func (p *process) servesScheduler() bool { return ServesScheduler(p.Name) }

func (p *process) exe() string {
	exe, _ := os.Readlink(procfs.Path(p.pid, "exe"))
	return strings.TrimSuffix(exe, " (deleted)")
}

func (p *process) args() []string {
	data, _ := procfs.Read(procfs.Path(p.pid, "cmdline"), 1024)
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// command returns the process's command line, fit to be shown.
func (p *process) command() string { return secrets.CommandLine(p.args()) }

// mapsFile reports whether the process has mapped a file with such a name. That
// is quick, and needs no access to its memory.
func (p *process) mapsFile(named func(file string) bool) bool {
	maps, _ := procfs.ReadMaps(p.pid)
	return slices.ContainsFunc(maps, func(m procfs.Mapping) bool { return named(filepath.Base(m.Path)) })
}

// loads reports whether the process has mapped a library with that prefix.
func (p *process) loads(prefix string) bool {
	return p.mapsFile(func(file string) bool { return strings.HasPrefix(file, prefix) })
}

// communicates reports whether the process has loaded a communication library.
func (p *process) communicates() bool {
	if p.mapsFile(commlib.NamedLikeLibrary) {
		return true
	}
	opened, err := attach.Open(p.pid)
	return err == nil && len(commlib.Inspect(opened.Modules()).Loaded) > 0
}

// hasChanged reports whether the process has become another program since the scan. A daemon's child
// has the daemon's environment until then, which under Slurm is that of a task.
func (p *process) hasChanged() bool {
	now, err := procfs.ReadStat(procfs.Path(p.pid, "stat"))
	return err == nil && now.Name != p.Name
}

// pickRank returns the one that communicates among the processes that inherited a
// rank's environment, parents first: a wrapper script, the program, and what
// the program forked.
func pickRank(candidates []*process) *process {
	if len(candidates) == 1 {
		return candidates[0]
	}
	withLibrary := slices.DeleteFunc(slices.Clone(candidates), func(p *process) bool { return !p.communicates() })
	for _, p := range withLibrary {
		// A preloaded library brings the communication library into a wrapper too.
		wraps := p.Threads == 1 && slices.ContainsFunc(withLibrary, func(q *process) bool { return q.under(p) && q.exe() != p.exe() })
		if !wraps {
			return p
		}
	}
	return candidates[len(candidates)-1] // what the wrapper waits for
}

// Process is what a caller may need to recognise a launcher.
type Process struct {
	Daemon snapshot.Daemon
	Args   []string
	Env    procfs.Environ
}

// Below returns a process and its descendants, leaving out ranks and what they started.
func Below(pid int) (found []Process) {
	m, err := scan()
	if err != nil || m.byPID[pid] == nil || pid == 1 {
		return nil
	}
	top := m.byPID[pid]
	for _, p := range top.subtree() {
		if p.identity == top.identity {
			found = append(found, Process{m.daemon(p), p.args(), p.env})
		}
	}
	return found
}
