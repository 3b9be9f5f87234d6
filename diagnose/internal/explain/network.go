package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// MayConnect is the doubt about a job that has no rank yet.
const MayConnect = "The connection may yet be made."

// Unreachable words a connection that is not being made.
func (x *Explainer) Unreachable(b detect.Break) snapshot.Finding {
	const mostHosts = 4
	f := x.finding(snapshot.Unreachable, b.CutOff)
	settings, hosts := x.networkSettings(b), wording.List(b.Hosts, mostHosts)
	other := x.CommonInterface(b.Address)
	useOther := strings.ReplaceAll(settings.Interface, commlib.AnInterface, cmp.Or(other, commlib.AnInterface))
	switch b.Obstacle {
	case detect.NoAnswer:
		var who string
		if b.Daemon != nil {
			who = fmt.Sprintf("The launcher's %s (pid %d on %s)", b.Daemon.Name, b.Daemon.PID, b.Daemon.Host)
		} else {
			who = fmt.Sprintf("Rank %d%s", b.Rank, wording.Around(" on ", x.Rank(b.Rank).Host, ""))
		}
		f.Summary = fmt.Sprintf("%s cannot connect to %s%s: it has had no answer to %d tries (SYN-SENT).",
			who, b.Attempt.To, wording.Around(", which is "+b.Address.Interface+" of ", b.Owner, ""), b.Attempt.Tries)
		f.Advice = "A firewall drops the connection, or that address cannot be reached from there. Allow TCP between the job's nodes" +
			wording.Around(", or open a range of ports and name it, as with ", settings.Ports, "") + "."
		if other != "" || b.Owner == "" {
			f.Advice += wording.Around(" To use another network, give ", useOther, ".")
		}
	case detect.NameIsLoopback:
		name, _, _ := strings.Cut(b.Attempt.To, ":")
		f.Summary = fmt.Sprintf("On %s, the launcher's host name %s resolves to the loopback address %s, so %s cannot call back to %s.",
			b.Hosts[0], name, b.Attempt.Loopback, b.Daemon.Name, b.Attempt.To)
		f.Advice = fmt.Sprintf("Give %s its real address in /etc/hosts on %s%s.", name, hosts, wording.Around(", or start the job with ", useOther, ""))
	case detect.SharedAddress:
		f.Summary = fmt.Sprintf("The nodes %s each have the address %s, on %s. ", hosts, facts.Prefix(b.Address).Addr(), b.Address.Interface)
		if b.Certain {
			f.Summary += "Ranks connect to it to reach another node, and reach their own."
		} else {
			f.Summary += "That is probably why nothing advances: a rank that connects to it reaches its own node."
		}
		cures := slices.DeleteFunc([]string{strings.ReplaceAll(settings.Exclude, commlib.AnInterface, b.Address.Interface), useOther}, func(s string) bool { return s == "" })
		f.Advice = "Keep " + x.terms.Name + " off " + b.Address.Interface + wording.Around(", with ", strings.Join(cures, " or "), "") + "."
	case detect.ListensOnLoopback:
		f.Summary = fmt.Sprintf("The host name %s resolves to the loopback address %s, and its ranks listen only there, where no other node can reach them.", b.Hosts[0], b.Address.Prefix)
		f.Advice = "Give each node's name its real address in /etc/hosts" + wording.Around(", or set ", useOther, "") + "."
	}
	if b.Obstacle != detect.SharedAddress && len(b.Hosts) > 1 {
		f.Summary += " The same holds on " + wording.List(b.Hosts[1:], mostHosts) + "."
	}
	if b.Daemon != nil && b.Daemon.Starting {
		f.Summary += " No rank has started there."
	}
	running := x.Where(func(r *proof.Class) bool { return r.HasProcess })
	f.Evidence = x.evidence(b.CutOff.Intersect(running), nil)
	f.Waiting = x.Where(func(r *proof.Class) bool { return len(r.Waits) > 0 }).Minus(b.CutOff)
	return f
}

func (x *Explainer) networkSettings(b detect.Break) commlib.NetworkSettings {
	if b.Daemon != nil {
		return commlib.SettingsOfDaemon(b.Daemon.Name)
	}
	engine := ""
	for r := range x.ClassesAmong(b.CutOff) {
		engine = cmp.Or(engine, r.Queues.Engine)
	}
	return commlib.SettingsOfRanks(x.job.MPI, engine, func(prefix string) bool {
		return slices.ContainsFunc(x.job.Programs, func(p snapshot.Program) bool {
			return slices.ContainsFunc(p.Modules, func(m snapshot.Module) bool { return strings.HasPrefix(path.Base(m.Path), prefix) })
		})
	})
}
