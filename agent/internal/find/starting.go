package find

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds a job whose daemons have started no rank yet.

// prrteDaemon matches the name that Open MPI 5 gives its daemons as a job. That of its ranks ends in 1.
var prrteDaemon = regexp.MustCompile(`prted .*ess_base_nspace "?([^\s"]+)@0`)

func (p *process) prrteName() string {
	if m := prrteDaemon.FindStringSubmatch(strings.Join(p.args(), " ")); m != nil {
		return m[1] + "@1"
	}
	return ""
}

func (p *process) isHydraWithLostChild() bool {
	return p.hadChildren && (&site{launcher: p}).hydraName() != ""
}

// daemonOf returns the job that a daemon's own arguments name, or "".
func (p *process) daemonOf() string {
	if p.Name == "orted" {
		return (&site{launcher: p}).openRTEName()
	}
	return cmp.Or(p.hydraName(), p.prrteName())
}

// slowPRRTEName names the job of a launcher that has logged in to other nodes a while ago. One that has
// only just begun, or that uses a scheduler, is better asked again: it can then start the agents itself.
func (s *site) slowPRRTEName() string {
	const slow = 3 * time.Second
	if procfs.Age(s.launcher.Stat) < slow {
		return ""
	}
	for _, p := range s.launcher.children {
		if name := p.prrteName(); name != "" && (p.Name == "ssh" || p.Name == "rsh" || !loginName.MatchString(p.Name)) {
			return name
		}
	}
	return ""
}

// StartingDaemons returns a job's daemons on this machine that have not started a rank. If Hydra has
// none here, and could not have called back from here, it returns one with no PID that says so.
func StartingDaemons(id string) (daemons []snapshot.Daemon) {
	if strings.HasPrefix(id, SlurmPrefix) {
		return nil
	}
	m, err := scan()
	if err != nil {
		return nil
	}
	own, present := procfs.NetworkOf(os.Getpid()), false
	for _, p := range m.all {
		if !p.isLauncher() {
			continue
		}
		// Nodes that are containers may show each other's processes.
		present = present || ((&site{launcher: p}).hydraName() == id && procfs.NetworkOf(p.pid) == own)
		if p.daemonOf() == id && !p.hadChildren && !slices.ContainsFunc(p.children, func(q *process) bool { return q.identity != p.identity }) {
			d := m.daemon(p)
			d.Starting = true
			daemons = append(daemons, d)
		}
	}
	control, isHydras := strings.CutPrefix(id, hydraPrefix)
	if !isHydras || present {
		return daemons
	}
	control, _, _ = strings.Cut(control, "@")
	host, _, _ := net.SplitHostPort(control)
	if address := Loopback(host); address.IsValid() {
		attempt := &snapshot.Attempt{To: control, Loopback: address.String()}
		daemons = append(daemons, snapshot.Daemon{Name: "hydra_pmi_proxy", Host: m.host, Starting: true, Unanswered: attempt})
	}
	return daemons
}

// Loopback returns the loopback address that a name resolves to first on this machine, or the zero address.
func Loopback(name string) netip.Addr {
	const patience = 200 * time.Millisecond // such names are in /etc/hosts
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", name); len(found) > 0 && found[0].IsLoopback() {
		return found[0].Unmap()
	}
	return netip.Addr{}
}
