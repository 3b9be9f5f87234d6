package find

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// group is the processes of this machine that belong to one job.
type group struct {
	id string
	// identity is that of any one member.
	identity identity
	// members are by rank, parents first.
	members map[int][]*process
	// tasks has the process that a daemon has started for each rank.
	tasks map[int]*process
	// daemons started the members.
	daemons []*process
	// launcher is the topmost launcher above the members; nil if it is gone.
	launcher *process
}

// groups sorts the processes that have a rank's environment into jobs.
func (m *machine) groups() (groups []*group) {
	type key struct{ id, nonce, meeting string }
	byKey := map[key]*group{}
	for _, p := range m.all {
		if !p.identity.known || (p.parent != nil && p.parent.identity == p.identity) || p.isLeftover() {
			continue
		}
		id := cmp.Or(p.identity.job, m.nameAfterDaemon(p.parent))
		// From MPICH 5 on, the first job's daemon starts those that it spawns too. Each has its own rank 0.
		for n, first := 1, id; p.identity.spawned && strings.HasSuffix(first, "@0"); n++ {
			id = fmt.Sprintf("%s.%d", first, n)
			if g := byKey[key{id, p.identity.nonce, p.identity.meeting}]; g == nil || (g.members[p.identity.rank] == nil && g.identity.size == p.identity.size) {
				break
			}
		}
		g := byKey[key{id, p.identity.nonce, p.identity.meeting}]
		if g == nil {
			g = &group{id: id, identity: p.identity, members: map[int][]*process{}, tasks: map[int]*process{}}
			byKey[key{id, p.identity.nonce, p.identity.meeting}], groups = g, append(groups, g)
		}
		g.add(p)
	}
	// Others are leftovers that inherited the environment, or no parallel job.
	groups = slices.DeleteFunc(groups, func(g *group) bool {
		started := g.launcher != nil && g.launcher.isLauncher() && !g.launcher.servesScheduler()
		return !started && !g.any(func(p *process) bool { return p.communicates() && !p.hasChanged() })
	})
	m.joinSteps(groups)
	nameTorchJobs(groups)
	return groups
}

// nameAfterDaemon names a job whose ranks do not know its name. Hydra's
// daemons on every node are given the same address to report to.
func (m *machine) nameAfterDaemon(daemon *process) string {
	for _, p := range daemon.lineage() {
		if name := p.hydraName(); name != "" {
			return name
		}
	}
	if daemon == nil {
		return "pmi-" + m.host
	}
	return fmt.Sprintf("%s-%s-%d", daemon.Name, m.host, daemon.pid)
}

const hydraPrefix = "hydra-"

// hydraArguments are those of a Hydra daemon, or of the login that starts one.
var hydraArguments = regexp.MustCompile(`--control-port (\S+) .*--pgid (\d+)`)

func (p *process) hydraName() string {
	if m := hydraArguments.FindStringSubmatch(strings.Join(p.args(), " ")); m != nil {
		return hydraPrefix + m[1] + "@" + m[2]
	}
	return ""
}

// add takes a process that a daemon started, and those that inherit from it.
func (g *group) add(top *process) {
	inherits := slices.DeleteFunc(top.subtree(), func(p *process) bool { return p.identity != top.identity })
	// A container's runtime may stand between the daemon and the rank.
	line := top.parent.lineage()
	at := slices.IndexFunc(line, (*process).isLauncher)
	rank := top.identity.rank
	if at < 0 {
		// No daemon is above it. It counts as the rank only if no other process has that number.
		g.members[rank] = append(g.members[rank], inherits...)
		if g.launcher == nil && top.parent != nil && top.parent.pid != 1 && top.parent.env != "" && top.parent.Name != "systemd" && !top.parent.identity.renumbered {
			g.launcher = top.parent
		}
		return
	}
	g.members[rank] = append(inherits, g.members[rank]...)
	if !top.identity.renumbered { // PyTorch's ranks may share a task
		g.tasks[rank] = top.lineage()[at]
	}
	g.addAncestors(line[at])
}

// isLeftover reports whether a process is a copy that a rank has forked, and has outlived it.
func (p *process) isLeftover() bool {
	return p.Forked && !p.identity.renumbered && (p.parent == nil || p.parent.identity != p.identity)
}

// addAncestors takes a launcher or daemon, and the unbroken chain of them above it. A
// scheduler's daemon counts only if it started the ranks itself: above a launcher,
// it merely runs the batch script.
func (g *group) addAncestors(from *process) {
	for i, p := range from.lineage() {
		if !p.isLauncher() || (i > 0 && (p.servesScheduler() || from.servesScheduler())) {
			return
		}
		g.launcher = p
		if !slices.Contains(g.daemons, p) {
			g.daemons = append(g.daemons, p)
		}
	}
}

func (g *group) any(holds func(*process) bool) bool {
	for _, members := range g.members {
		if slices.ContainsFunc(members, holds) {
			return true
		}
	}
	return false
}

// env returns the environment of one of the members.
func (g *group) env() procfs.Environ {
	for _, members := range g.members {
		return members[0].env
	}
	return ""
}

// allLocal reports whether the launcher put every rank on this machine.
func (g *group) allLocal() bool {
	return g.identity.size > 0 && (g.identity.localSize == g.identity.size || len(g.members) == g.identity.size)
}

// hasUnidentifiedChild reports whether a daemon has a child of unknown identity, which
// may be a rank that hides or has overwritten its environment.
func (g *group) hasUnidentifiedChild() bool {
	for _, d := range g.daemons {
		for _, child := range d.children {
			if !child.isLauncher() && child.env.Get(AgentVariable) == "" &&
				!slices.ContainsFunc(child.subtree(), func(p *process) bool { return p.identity.known }) {
				return true
			}
		}
	}
	return false
}
