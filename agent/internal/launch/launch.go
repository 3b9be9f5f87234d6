// Package launch starts one agent on each node, through the cluster's own
// run-time. No secret is ever on a command line or in a file.
package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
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
// agent, when all methods have given up, or when none has joined for timeout.
func Agents(ctx context.Context, c *fanout.Cluster, timeout time.Duration, methods ...Method) {
	stuckAfter := timeout / time.Duration(len(methods))
	gaveUp := make(chan struct{}, len(methods))
	next, overall := time.NewTimer(0), time.NewTimer(timeout)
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
			}
		case <-gaveUp:
			running--
			if running == 0 {
				next.Reset(0)
			}
		case <-c.Joined:
			next.Reset(stuckAfter)
			overall.Reset(timeout)
		case <-overall.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

func encodeToken(c *fanout.Cluster, host string) []byte {
	encoded, _ := json.Marshal(c.JoinToken(host)) // strings and bytes always encode
	return append(encoded, '\n')
}

// PMIx has the job's launcher start the agents, as debugger daemons.
func PMIx(server pmixtool.Server) Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		slog.Debug("asking the launcher to start agents through PMIx", "launcher", server.PID, "nodes", len(hosts))
		self, err := os.Executable()
		if err == nil {
			// The launcher ends the job if a daemon fails, as it would on a node that
			// lacks the binary. So a shell runs the agent, and always exits with 0.
			err = server.SpawnDaemons(ctx, []string{find.AgentShell, "-c", `"$0" agent </dev/null >/dev/null 2>&1; exit 0`, self},
				[]string{find.AgentVariable + "=" + string(bytes.TrimSpace(encodeToken(c, "")))})
		}
		if err == nil {
			<-ctx.Done()
			return
		}
		for _, host := range hosts {
			c.RecordFailure(host, fmt.Sprintf("the launcher did not start its agent: %v", err))
		}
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
