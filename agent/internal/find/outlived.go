package find

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// ownsItsDaemons matches the launchers that start their own daemons, and have no
// reason to stay once the ranks are gone. srun may be waiting for resources.
var ownsItsDaemons = regexp.MustCompile(`^(mpirun|mpiexec|orterun|prterun)`)

// ExitsWithItsJob reports whether a process of that name exits once the ranks that it has started
// have, with a status that says how they ended.
func ExitsWithItsJob(name string) bool {
	return ownsItsDaemons.MatchString(name) || name == "srun" || name == torchAgent
}

// outlived reports whether a launcher with no rank here has had some, and has none elsewhere.
func (m *machine) outlived(launcher *process) bool {
	if launcher == nil || !ownsItsDaemons.MatchString(launcher.Name) {
		return false
	}
	tree := launcher.subtree()
	busy := func(p *process) bool { return !p.isLauncher() || loginName.MatchString(p.Name) }
	if !slices.ContainsFunc(tree, func(p *process) bool { return p.hadChildren }) || slices.ContainsFunc(tree, busy) {
		return false
	}
	if len(tree) == 1 {
		return !procfs.ConnectsOut(launcher.pid)
	}
	// A daemon on this machine may be connected through its network address too.
	return !slices.ContainsFunc(slices.Concat(launcher.hostOptions(), AllocatedHosts(launcher.env.Get)), func(host string) bool { return !SameHost(host, m.host) })
}

// Remains returns what a job that has no rank on this machine does have here, or nil:
// the tasks of a Slurm step that are no ranks, or a daemon of Hydra whose ranks have exited.
func Remains(id string) *snapshot.Job {
	if !strings.HasPrefix(id, SlurmPrefix) && !strings.HasPrefix(id, hydraPrefix) {
		return nil
	}
	m, err := scan()
	if err != nil {
		return &snapshot.Job{ID: id}
	}
	title := "[" + strings.TrimPrefix(id, SlurmPrefix) + "]"
	for _, p := range m.all {
		switch {
		case slurmStep(p.env) == id, p.Name == "slurmstepd" && len(p.children) > 0 && strings.Contains(p.args()[0], title):
			return &snapshot.Job{ID: id}
		case p.Name == "hydra_pmi_proxy" && p.hydraName() == id && p.hadChildren && len(p.children) == 0:
			daemon := m.daemon(p)
			daemon.HeldBy = m.pipeHolder(p)
			return &snapshot.Job{ID: id, Daemons: []snapshot.Daemon{daemon}}
		}
	}
	return nil
}

// Idle reports whether a process is a job's own launcher, with nothing left below it
// but its daemons and their logins.
func Idle(pid int) bool {
	m, err := scan()
	if err != nil || m.byPID[pid] == nil {
		return false
	}
	p := m.byPID[pid]
	return (ownsItsDaemons.MatchString(p.Name) || p.Name == "srun") &&
		!slices.ContainsFunc(p.subtree(), func(q *process) bool { return !q.isLauncher() && !loginName.MatchString(q.Name) })
}

// PipeHolder returns a process that a rank has left behind, and that has a pipe or a socket
// in common with a launcher or its daemons; or nil.
func PipeHolder(launcher int) *snapshot.Leftover {
	m, err := scan()
	if err != nil || m.byPID[launcher] == nil {
		return nil
	}
	return m.pipeHolder(m.byPID[launcher])
}

func (m *machine) pipeHolder(top *process) *snapshot.Leftover {
	channels := map[string]bool{}
	for _, daemon := range top.subtree() {
		for _, channel := range procfs.Channels(daemon.pid) {
			channels[channel] = true
		}
	}
	for _, p := range m.all {
		if p.identity.known && p.identity != top.identity && p.Started >= top.Started &&
			slices.ContainsFunc(procfs.Channels(p.pid), func(channel string) bool { return channels[channel] }) {
			return &snapshot.Leftover{PID: p.pid, Command: procfs.Command(p.pid), Rank: p.identity.rank}
		}
	}
	return nil
}
