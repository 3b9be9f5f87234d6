package find

import (
	"regexp"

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
		step := slurmStep(g.env())
		if g.launcher == nil || !stepDaemon.MatchString(g.launcher.Name) || step == "" {
			continue
		}
		if sruns == nil {
			sruns = m.srunsByStep()
		}
		g.addAncestors(sruns[step])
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
