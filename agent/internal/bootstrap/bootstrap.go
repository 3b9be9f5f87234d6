// Package bootstrap starts one agent on each node, through the cluster's own
// run-time. No secret is ever on a command line or in a file.
package bootstrap

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/pmixtool"
)

// Method starts agents on hosts. It returns once it can do no more for them,
// which may be only when they exit; ctx ends with the session.
type Method func(ctx context.Context, c *fanout.Cluster, hosts []string)

// Agents tries the methods in turn on the hosts that still lack an agent: the
// next once one has given up or seems stuck. It returns when all hosts have an
// agent, when all methods have given up, or when none has joined for timeout. The
// last method has half of that time at least.
func Agents(ctx context.Context, c *fanout.Cluster, timeout time.Duration, methods ...Method) {
	stuckAfter := timeout / time.Duration(len(methods))
	gaveUp := make(chan struct{}, len(methods))
	next, deadline := time.NewTimer(0), time.Now().Add(timeout)
	for running := 0; (running > 0 || len(methods) > 0) && len(c.Missing()) > 0; {
		select {
		case <-next.C:
			if len(methods) > 0 {
				go func(method Method, hosts []string) {
					method(ctx, c, hosts)
					gaveUp <- struct{}{}
				}(methods[0], c.Missing())
				methods, running = methods[1:], running+1
				next.Reset(stuckAfter)
				if time.Until(deadline) < timeout/2 {
					deadline = time.Now().Add(timeout / 2)
				}
			}
		case <-gaveUp:
			running--
			if running == 0 {
				next.Reset(0)
			}
		case <-c.Joined:
			next.Reset(stuckAfter)
			deadline = time.Now().Add(timeout)
		case <-time.After(time.Until(deadline)):
			return
		case <-ctx.Done():
			return
		}
	}
}

func encodeToken(token fanout.JoinToken) []byte {
	encoded, _ := json.Marshal(token) // strings and bytes always encode
	return append(encoded, '\n')
}

func recordFailures(c *fanout.Cluster, hosts []string, way, why string) {
	for _, host := range hosts {
		c.RecordAttempt(host, way, way+" did not start its agent: "+why)
	}
}

// nodeNames are the variables by which launchers tell an agent its node's name.
var nodeNames = []string{"PMIX_HOSTNAME", "SLURMD_NODENAME"}

// NodeName returns this node's name as whatever started the agent knows it.
func NodeName() string {
	for _, variable := range nodeNames {
		if name := os.Getenv(variable); name != "" {
			return name
		}
	}
	name, _ := os.Hostname()
	return name
}

// Environ returns the environment for a command that hands it on to other nodes.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(nodeNames, name)
	})
}

// PMIx has the job's launcher start the agents, as debugger daemons.
func PMIx(server pmixtool.Server) Method {
	return Daemons("the launcher", func(ctx context.Context, argv, env []string) error {
		slog.Debug("asking the launcher to start agents through PMIx", "launcher", server.PID)
		return server.SpawnDaemons(ctx, argv, env)
	})
}

// Daemons starts agents that have no input or output. spawn runs argv on every
// node with the entries of env added, and need not wait for it.
func Daemons(way string, spawn func(ctx context.Context, argv, env []string) error) Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		for _, host := range hosts {
			c.RecordAttempt(host, way, way+" was asked to start its agent, and had not answered")
		}
		self, err := os.Executable()
		if err == nil {
			// The launcher ends the job if a daemon fails, as it would on a node that
			// lacks the binary. So a shell runs the agent, and always exits with 0.
			err = spawn(ctx, []string{find.AgentShell, "-c", `"$0" agent </dev/null >/dev/null 2>&1; exit 0`, self},
				[]string{find.AgentVariable + "=" + string(bytes.TrimSpace(encodeToken(c.JoinToken(""))))})
		}
		if err != nil {
			recordFailures(c, hosts, way, err.Error())
			return
		}
		for _, host := range hosts {
			c.RecordAttempt(host, way, fmt.Sprintf("%s started an agent, which did not connect to %s: a firewall is in the way, or the node lacks %s", way, c.Address(), self))
		}
		<-ctx.Done()
	}
}

// stderrTail keeps the end of what a command says on standard error.
type stderrTail struct {
	mu   sync.Mutex
	text []byte
}

func (w *stderrTail) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(len(w.text)-300, 0):]
	return len(p), nil
}

func (w *stderrTail) or(err error) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if text := strings.Join(strings.Fields(string(w.text)), " "); text != "" {
		return text
	}
	return fmt.Sprint(err)
}

// Together returns the methods, which are for different jobs, as one; or none.
func Together(methods []Method) []Method {
	methods = slices.DeleteFunc(methods, func(m Method) bool { return m == nil })
	if len(methods) == 0 {
		return nil
	}
	return []Method{func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		var running sync.WaitGroup
		for _, method := range methods {
			running.Go(func() { method(ctx, c, hosts) })
		}
		running.Wait()
	}}
}

// Within keeps a method to those hosts that are in a list. A nil method stays nil.
func Within(list []string, method Method) Method {
	if method == nil {
		return nil
	}
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		in := map[string]bool{}
		for _, host := range list {
			in[host] = true
		}
		hosts = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !in[host] })
		if len(hosts) > 0 {
			method(ctx, c, hosts)
		}
	}
}
