package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/internal/base/hostlist"
)

const (
	// parallelLogins is how many logins are under way at once.
	parallelLogins = 64
	// slowLogin is how long a login may hold up the ones after it.
	slowLogin = 2 * time.Second

	// wantBinary is what the remote shell prints if it needs the binary.
	wantBinary = "pdbg: send the binary"
	// WantJoinToken is what an agent prints before it reads its join token.
	WantJoinToken = "pdbg: send the join token"
)

// defaultRsh never asks for a password, which would hang.
var defaultRsh = []string{"ssh", "-x", "-T", "-o", "BatchMode=yes"}

// Rsh logs in to each host with a command like ssh, or with ssh if rsh is empty.
// Where the binary is not at the same path, it is sent along.
func Rsh(rsh []string) Method {
	if len(rsh) == 0 {
		rsh = defaultRsh
	}
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		var logins sync.WaitGroup
		turns := make(chan struct{}, parallelLogins)
		for _, host := range hosts {
			turns <- struct{}{}
			next := sync.OnceFunc(func() { <-turns })
			time.AfterFunc(slowLogin, next)
			logins.Go(func() {
				defer next()
				var stderr stderrTail
				err := login(ctx, rsh, host, encodeToken(c, host), &stderr, next)
				c.RecordFailure(host, fmt.Sprintf("%s did not start its agent: %s; --rsh names another way to log in", rsh[0], stderr.or(err)))
			})
		}
		logins.Wait()
	}
}

// script is one line for the remote sh. It comes by standard input, so that it
// does not matter which login shell, if any, reads the command's arguments.
func script(self string, size int64) string {
	quoted := "'" + strings.ReplaceAll(self, "'", `'\''`) + "'"
	return fmt.Sprintf(`%s=-; export %[1]s; p=%s; if [ "$("$p" agent --fingerprint 2>/dev/null </dev/null)" = %s ]; then exec "$p" agent; fi; `+
		`p=$(mktemp "${TMPDIR:-/tmp}/pdbg-XXXXXX") || exit; echo '%s'; head -c %d >"$p" && chmod 700 "$p" && "$p" agent --shipped; rm -f "$p"; exit`+"\n",
		find.AgentVariable, quoted, Fingerprint(), wantBinary, size)
}

func login(ctx context.Context, rsh []string, host string, joinToken []byte, stderr io.Writer, tokenSent func()) error {
	if !hostlist.Valid(host) {
		return errors.New("that is not a host name")
	}
	slog.Debug("logging in to start an agent", "node", host, "command", rsh[0])
	self, errPath := os.Executable()
	binary, errOpen := os.Stat("/proc/self/exe")
	cmd := exec.CommandContext(ctx, rsh[0], slices.Concat(rsh[1:], []string{host, "sh"})...)
	cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal and its Ctrl-C
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errPath, errOpen, errIn, errOut); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err := io.WriteString(in, script(self, binary.Size()))
	// Login scripts may print things of their own.
	for lines := bufio.NewScanner(out); err == nil && lines.Scan(); {
		switch line := strings.TrimSpace(lines.Text()); {
		case strings.HasSuffix(line, wantBinary):
			err = sendBinary(in)
			slog.Debug("sent the binary, as the node lacks this build", "node", host, "error", err)
		case strings.HasSuffix(line, WantJoinToken):
			_, err = in.Write(joinToken)
			tokenSent()
		}
	}
	in.Close()
	return errors.Join(err, cmd.Wait())
}

func sendBinary(to io.Writer) error {
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close()
	_, err = io.Copy(to, binary)
	return err
}
