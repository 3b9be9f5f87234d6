package find

import (
	"os"
	"slices"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/mpir"
)

// site is a launcher and its jobs' processes on this machine. Either may be
// missing: the ranks may all be elsewhere, or the launcher may be.
type site struct {
	launcher *process
	groups   []*group
}

// launcherName names the site in the log.
func (s *site) launcherName() string {
	if s.launcher == nil {
		return "none on this node"
	}
	return s.launcher.label()
}

func (m *machine) sites() (sites []*site) {
	covered := map[*process]bool{}
	for _, g := range m.groups() {
		i := slices.IndexFunc(sites, func(s *site) bool { return s.launcher == g.launcher })
		if i < 0 || g.launcher == nil {
			i, sites = len(sites), append(sites, &site{launcher: g.launcher})
		}
		sites[i].groups = append(sites[i].groups, g)
		for _, d := range g.daemons {
			covered[d] = true
		}
	}
	for _, p := range m.all {
		top := p.isLauncher() && p.env != "" && !p.servesScheduler() && p.env.Get(AgentVariable) == "" && (p.parent == nil || !p.parent.isLauncher() || p.parent.servesScheduler())
		if top && !slices.ContainsFunc(p.subtree(), func(q *process) bool { return covered[q] }) {
			sites = append(sites, &site{launcher: p})
		}
	}
	return sites
}

// involves reports whether p is part of the site or above it.
func (s *site) involves(p *process) bool {
	if p.pid == 1 && !p.isLauncher() && !p.identity.known {
		return false // it is above everything
	}
	return (s.launcher != nil && s.launcher.under(p)) || slices.ContainsFunc(s.groups, func(g *group) bool {
		return g.any(func(member *process) bool { return member.under(p) })
	})
}

func isOurs(p *process) bool {
	owner, _, err := procfs.Owner(p.pid)
	return err == nil && owner == os.Geteuid()
}

func ours(sites []*site) []*site {
	return slices.DeleteFunc(sites, func(s *site) bool {
		if len(s.groups) > 0 {
			return !s.groups[0].any(isOurs)
		}
		return !isOurs(s.launcher)
	})
}

// mpirSite returns the site of a process that has an MPIR table and is no
// launcher that pdbg knows, such as the shim; else nil. Its jobs are those that
// the table points into.
func (m *machine) mpirSite(p *process, sites []*site) *site {
	if p.isLauncher() {
		return nil
	}
	procs, err := mpir.Table(p.pid)
	if err != nil {
		return nil
	}
	for _, s := range sites {
		if slices.ContainsFunc(procs, func(e mpir.Proc) bool {
			return SameHost(e.Host, m.host) && m.byPID[e.PID] != nil && m.byPID[e.PID].identity.known && s.involves(m.byPID[e.PID])
		}) {
			return &site{launcher: p, groups: s.groups}
		}
	}
	return &site{launcher: p}
}
