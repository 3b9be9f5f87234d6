package find

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/internal/commlib"
)

// WhyNone says why no rank is found below a process, and what to do about it.
func WhyNone(under int) string {
	m, err := scan()
	if err != nil {
		return fmt.Sprintf("the processes cannot be listed (%v); check that /proc is mounted", err)
	}
	top := m.byPID[under]
	if top == nil {
		return "the command has exited"
	}
	below := top.subtree()
	if i := slices.IndexFunc(below, func(p *process) bool { return !p.isLauncher() && p.communicates() }); i >= 0 {
		if below[i].loads(commlib.PyTorch.FilePrefix) {
			return below[i].label() + " has loaded PyTorch, and has not called " + commlib.PyTorch.Terms.Init + " so far"
		}
		return below[i].label() + " has loaded MPI, but its environment does not say which rank it is, so its launcher is not one that pdbg knows; try `pdbg dump` with that pid"
	}
	if i := slices.IndexFunc(below, (*process).isLauncher); i >= 0 {
		why := "it may be waiting for resources"
		if ownsItsDaemons.MatchString(below[i].Name) {
			why = "if it could not start one, its own output says why"
		}
		return below[i].label() + " has no rank on this node and names no other node; " + why + ". If its ranks run elsewhere, use `pdbg watch --hosts LIST` or `pdbg watch slurm:JOB`"
	}
	const most = 4
	var names []string
	for _, p := range below[:min(len(below), most)] {
		names = append(names, p.label())
	}
	if len(below) > most {
		names = append(names, fmt.Sprintf("%d more", len(below)-most))
	}
	return "none of the command's processes is a launcher that pdbg knows, or has loaded " + commlib.Names() + ": " + strings.Join(names, ", ") +
		". If it hands the job to a scheduler or a container service, put `pdbg run` directly before mpirun or srun"
}

// StillImporting reports whether a Python process below another has not come to its program's own work yet.
func StillImporting(under int) bool {
	m, err := scan()
	if err != nil || m.byPID[under] == nil {
		return false
	}
	return slices.ContainsFunc(m.byPID[under].subtree(), func(p *process) bool {
		return (p.isPython() || strings.HasPrefix(filepath.Base(p.exe()), "python")) && readers.Importing(p.pid)
	})
}

// label names a process in a message.
func (p *process) label() string { return fmt.Sprintf("%s (pid %d)", p.Name, p.pid) }
