package find

import (
	"regexp"
	"slices"

	"github.com/pdbg/pdbg/mpir"
)

// stepDaemon matches what stands at the top of a node's ranks when srun has started
// them, or has started their launcher's daemon.
var stepDaemon = regexp.MustCompile(`^(slurmstepd|hydra_pmi_proxy|hydra_bstrap|orted$|prted$)`)

// joinSteps ties the ranks of a Slurm step to the launcher that asked for it, if
// that runs on this machine too. They descend from slurmstepd and not from it.
func (m *machine) joinSteps(groups []*group) {
	var sruns map[string]*process
	for _, g := range groups {
		if g.launcher == nil || !stepDaemon.MatchString(g.launcher.Name) || g.step() == "" {
			continue
		}
		if sruns == nil {
			sruns = m.srunsByStep()
		}
		for _, p := range sruns[g.step()].lineage() {
			if !p.isLauncher() || p.Name == "slurmstepd" {
				break
			}
			g.launcher = p
			if !slices.Contains(g.daemons, p) {
				g.daemons = append(g.daemons, p)
			}
		}
	}
}

// srunsByStep returns the sruns that can be read, by the id of their step.
func (m *machine) srunsByStep() map[string]*process {
	sruns := map[string]*process{}
	for _, p := range m.all {
		if p.Name != "srun" || p.env == "" {
			continue
		}
		if step := mpir.SlurmStep(p.pid); step != "" {
			sruns[SlurmPrefix+step] = p
		}
	}
	return sruns
}

// step returns the id of the Slurm step that the group runs in, or "".
func (g *group) step() string {
	for _, members := range g.members {
		return slurmStep(members[0].env)
	}
	return ""
}
