// Package launch starts one agent on each node, through the cluster's own
// run-time. No secret is ever on a command line or in a file.
package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/tree"
	"github.com/pdbg/pdbg/pmixtool"
)

// Method starts agents on hosts. It returns once it can do no more for them,
// which may be only when they exit; ctx ends with the session.
type Method func(ctx context.Context, c *tree.Cluster, hosts []string)

// Agents tries the methods in turn on the hosts that still lack an agent. It
// returns when all have one, or when none has joined for the length of patience.
func Agents(ctx context.Context, c *tree.Cluster, patience time.Duration, methods ...Method) {
	for i, method := range methods {
		missing := c.Missing()
		if len(missing) == 0 {
			return
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			method(ctx, c, missing)
		}()
		// The methods share one deadline, and the first is the likeliest.
		share := patience >> min(i+1, len(methods)-1)
		for waiting := true; waiting && len(c.Missing()) > 0; {
			select {
			case <-c.Joined:
			case <-done:
				waiting = false
			case <-time.After(share):
				waiting = false
			case <-ctx.Done():
				return
			}
		}
	}
}

func invite(c *tree.Cluster, host string) []byte {
	encoded, _ := json.Marshal(c.Invitation(host)) // strings and bytes always encode
	return append(encoded, '\n')
}

// PMIx has the job's launcher start the agents, as debugger daemons.
func PMIx(server pmixtool.Server) Method {
	return func(ctx context.Context, c *tree.Cluster, hosts []string) {
		self, err := os.Executable()
		if err == nil {
			// The launcher would end the job over a daemon that fails, as this
			// one does where the binary is missing. The shell never fails.
			err = server.SpawnDaemons(ctx, []string{find.AgentShell, "-c", `"$0" agent </dev/null >/dev/null 2>&1; exit 0`, self},
				[]string{find.AgentVariable + "=" + string(bytes.TrimSpace(invite(c, "")))})
		}
		if err == nil {
			<-ctx.Done()
			return
		}
		for _, host := range hosts {
			c.Blame(host, fmt.Sprintf("the launcher did not start its agent: %v", err))
		}
	}
}

// lastWords keeps the end of what a command says on standard error.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(len(w.text)-300, 0):]
	return len(p), nil
}

func (w *lastWords) or(err error) string {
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
	return []Method{func(ctx context.Context, c *tree.Cluster, hosts []string) {
		var running sync.WaitGroup
		for _, method := range methods {
			running.Go(func() { method(ctx, c, hosts) })
		}
		running.Wait()
	}}
}
