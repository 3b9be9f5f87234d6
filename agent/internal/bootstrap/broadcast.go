package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
)

// OnAll returns a command that runs argv on every node, and copies its standard
// input to each.
type OnAll func(argv ...string) *exec.Cmd

// Cure is what to tell the user if a command's error has some text in it.
type Cure struct{ Symptom, Advice string }

// Broadcast starts the binary that the nodes have at the same path. way names the
// command in messages.
func Broadcast(way string, onAll OnAll, cures ...Cure) Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		self, err := os.Executable()
		if err != nil {
			recordFailures(c, hosts, way, err.Error())
			return
		}
		// A node that lacks the binary must not fail the step.
		broadcast(ctx, c, hosts, way, onAll("/bin/sh", "-c", `[ -x "$0" ] && "$0" agent; exit 0`, self), bytes.NewReader(nil), cures)
	}
}

// BroadcastBinary is Broadcast for nodes that lack the binary: it goes first on their input.
func BroadcastBinary(way string, onAll OnAll, cures ...Cure) Method {
	way += ", with the binary,"
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		binary, err := os.Open("/proc/self/exe")
		if err != nil {
			recordFailures(c, hosts, way, err.Error())
			return
		}
		defer binary.Close()
		info, err := binary.Stat()
		if err != nil {
			recordFailures(c, hosts, way, err.Error())
			return
		}
		broadcast(ctx, c, hosts, way, onAll("/bin/sh", "-c", receiveBinary(info.Size())), binary, cures)
	}
}

// receiveBinary is a shell's line that runs the first bytes of its input as an agent.
func receiveBinary(size int64) string {
	return fmt.Sprintf(`p=$(mktemp "${TMPDIR:-/tmp}/pdbg-XXXXXX") || exit; echo '%s'; head -c %d >"$p" && chmod 700 "$p" && "$p" agent --shipped; rm -f "$p"; exit`,
		wantBinary, size)
}

// broadcast runs a command whose input is first, and then the join token.
func broadcast(ctx context.Context, c *fanout.Cluster, hosts []string, way string, cmd *exec.Cmd, first io.Reader, cures []Cure) {
	slog.Debug("starting agents with "+way, "arguments", cmd.Args[1:])
	var stderr stderrTail
	cmd.Env = append(cmd.Environ(), find.AgentVariable+"=-")
	cmd.Stdin, cmd.Stderr = io.MultiReader(first, bytes.NewReader(encodeToken(c.JoinToken("")))), &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is not for it
	for _, host := range hosts {
		c.RecordAttempt(host, way, way+" was still running, but no agent had connected to "+c.Address())
	}
	err := cmd.Start()
	if err == nil {
		defer endWith(ctx, cmd)()
		err = cmd.Wait()
	}
	reason := stderr.or(cmp.Or(err, errors.New("pdbg is not at the same path there")))
	for _, cure := range cures {
		if strings.Contains(reason, cure.Symptom) {
			reason += " (" + cure.Advice + ")"
		}
	}
	recordFailures(c, hosts, way, reason)
}

// endWith asks a started command to end when ctx does, until the result is called.
func endWith(ctx context.Context, cmd *exec.Cmd) func() bool {
	return context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
}
