package agent

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/bootstrap"
	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/logging"
)

const (
	// DefaultNodeTimeout is Options.NodeTimeout when that is 0.
	DefaultNodeTimeout = 8 * time.Second
)

// remote is the agents on other nodes.
type remote struct {
	*fanout.Cluster
	stop  context.CancelFunc
	hosts []string
}

func (r *remote) close() {
	r.Close()
	// The agents exit by themselves, and with them what started them.
	time.AfterFunc(time.Second, r.stop)
}

// connect starts an agent on each other node of the scope; nil if there is none.
func connect(ctx context.Context, sc *scope, options Options) (*remote, error) {
	own, _ := os.Hostname()
	hosts := slices.Clone(options.Hosts)
	plan := &wire.Plan{Within: sc.within, Any: sc.any, LibraryLines: options.LibraryLines, Log: logging.Enabled(),
		NoCatch: options.NoCatch, CatchAll: options.CatchAll, NoWatchpoints: options.NoWatchpoints}
	for _, job := range sc.jobs {
		plan.JobIds = append(plan.JobIds, job.ID)
	}
	for _, w := range sc.ways {
		if len(options.Hosts) == 0 {
			hosts = append(hosts, w.Hosts...)
		}
		plan.Any = plan.Any || w.Unnamed
	}
	hosts = slices.DeleteFunc(hosts, func(host string) bool { return find.SameHost(host, own) })
	if len(hosts) == 0 {
		return nil, nil
	}

	timeout := cmp.Or(options.NodeTimeout, DefaultNodeTimeout)
	cluster, err := fanout.Listen("", hosts, plan, timeout)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the other nodes' agents (%w); check that this machine lets you open a TCP port", err)
	}
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)()
	slog.Debug("starting agents", "nodes", len(cluster.Missing()), "timeout", timeout)
	bootstrap.Agents(lifetime, cluster, timeout, methods(sc.ways, options)...)
	cluster.LogAttempts()
	slog.Debug("finished starting agents", "missing", cluster.Missing())
	return &remote{cluster, stop, slices.Compact(slices.Sorted(slices.Values(hosts)))}, nil
}

// methods returns the ways to start agents, the cheapest first.
func methods(ways []way, options Options) []bootstrap.Method {
	rsh := []bootstrap.Method{bootstrap.Rsh(options.Rsh)}
	if len(options.Rsh) > 0 {
		return rsh
	}
	var installed, shipping, shells []bootstrap.Method
	servers, allocations := map[int]bool{}, map[allocation][]string{}
	for _, w := range ways {
		if w.PMIx != nil && !servers[w.PMIx.PID] {
			servers[w.PMIx.PID], installed = true, append(installed, bootstrap.PMIx(*w.PMIx))
		}
		if w.allocation.Scheduler == nil {
			continue
		}
		hosts := slices.Concat(w.Hosts, options.Hosts)
		if w.PMIx == nil {
			allocations[w.allocation] = append(allocations[w.allocation], hosts...)
		} else {
			shells = append(shells, bootstrap.Within(hosts, w.allocation.Starters(w.allocation.name, w.allocation.env).Shell))
		}
	}
	for a, hosts := range allocations {
		starters := a.Starters(a.name, a.env)
		installed = append(installed, bootstrap.Within(hosts, starters.Installed))
		shipping = append(shipping, bootstrap.Within(hosts, starters.Shipping))
		shells = append(shells, bootstrap.Within(hosts, starters.Shell))
	}
	return slices.Concat(bootstrap.Together(installed), bootstrap.Together(shipping), rsh, bootstrap.Together(shells))
}

// Serve is `pdbg agent`: it answers for this node until the front end that
// started it goes away. Its join token is in its environment or, if that says
// "-", on standard input. With shipped set, it deletes its own binary.
func Serve(ctx context.Context, shipped bool) error {
	if self, err := os.Executable(); shipped && err == nil {
		_ = os.Remove(self) // the shell that started this agent also tries to
	}
	encoded := []byte(os.Getenv(find.AgentVariable))
	if len(encoded) == 0 {
		return noJob{errors.New("pdbg starts its agents by itself; use `pdbg dump` on a job that spans several nodes")}
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	isDaemon := string(encoded) != "-"
	if !isDaemon {
		fmt.Println(bootstrap.WantJoinToken)
		encoded, _ = bufio.NewReader(os.Stdin).ReadBytes('\n') // a short read fails to decode below
	}
	var joinToken fanout.JoinToken
	if err := json.Unmarshal(encoded, &joinToken); err != nil {
		return fmt.Errorf("the join token is damaged: %w", err)
	}
	joinToken.Host = cmp.Or(joinToken.Host, bootstrap.NodeName())
	budgetMemory()
	open := func(plan *wire.Plan) fanout.Backend {
		n := node.New(node.Config{Select: selector(plan.JobIds, plan.Within, plan.Any), LibraryLines: plan.LibraryLines,
			NoCatch: plan.NoCatch, CatchAll: plan.CatchAll, NoWatchpoints: plan.NoWatchpoints})
		if isDaemon {
			go leaveAfterJob(ctx, n, leave)
		}
		return n
	}
	err := fanout.Serve(ctx, joinToken, fanout.Machine(), open)
	if joinToken.MayTunnel && errors.Is(err, fanout.ErrNoConnection) {
		fmt.Println(bootstrap.WantTunnel)
		return fanout.ServeTunnelled(ctx, joinToken, os.Stdin, os.Stdout, open)
	}
	return err
}

// leaveAfterJob ends a debugger daemon a while after its ranks have ended, since
// the launcher waits for it, however long the front end stays.
func leaveAfterJob(ctx context.Context, n *node.Node, leave func()) {
	const grace = 10 * time.Second
	for wasOver := false; sleep(ctx, grace) == nil; {
		over := n.Over()
		if over && wasOver {
			leave()
		}
		wasOver = over
	}
}

// Fingerprint is the same for two copies of one build of pdbg.
func Fingerprint() string { return bootstrap.Fingerprint() }

// troubleOf returns why a host is missing from an answer, or "".
func troubleOf(troubles fanout.Troubles) func(host string) string {
	short := make(map[string]string, len(troubles))
	for host, reason := range troubles {
		short[hostlist.Short(host)] = reason
	}
	return func(host string) string { return short[hostlist.Short(host)] }
}
