package bootstrap

import (
	"bufio"
	"cmp"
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
	// WantTunnel is the last line that an agent prints before it talks over its
	// standard input and output.
	WantTunnel = "pdbg: talk here"

	// hostWord stands for the host in a remote shell's command.
	hostWord = "{host}"
)

// defaultRsh never asks for a password, which would hang.
var defaultRsh = []string{"ssh", "-x", "-T", "-o", "BatchMode=yes"}

// Rsh logs in to each host with a command like ssh, or with ssh if rsh is empty.
// The host comes after the command's words, unless one of them has {host} in it.
func Rsh(rsh []string) Method {
	if len(rsh) == 0 {
		rsh = defaultRsh
	}
	if !strings.Contains(strings.Join(rsh, " "), hostWord) {
		rsh = append(slices.Clone(rsh), hostWord)
	}
	return Shell(rsh[0], "; --rsh names another way to log in", func(host string) *exec.Cmd {
		var args []string
		for _, word := range rsh[1:] {
			args = append(args, strings.ReplaceAll(word, hostWord, host))
		}
		return exec.Command(rsh[0], append(args, "sh")...)
	})
}

// Shell starts each agent from a shell on its node. Where the binary is not at the
// same path, it is sent along, and an agent that cannot connect talks through the
// shell. way names the command in messages, and advice ends those of failure.
func Shell(way, advice string, shell func(host string) *exec.Cmd) Method {
	return func(ctx context.Context, c *fanout.Cluster, hosts []string) {
		var logins sync.WaitGroup
		turns := make(chan struct{}, parallelLogins)
		for _, host := range hosts {
			turns <- struct{}{}
			next := sync.OnceFunc(func() { <-turns })
			time.AfterFunc(slowLogin, next)
			logins.Go(func() {
				defer next()
				slog.Debug("logging in to start an agent", "node", host, "command", way)
				c.RecordAttempt(host, way, way+" had not started its agent in time"+advice)
				var stderr stderrTail
				cmd := shell(host)
				cmd.Stderr = &stderr
				err := cmp.Or(login(ctx, c, host, cmd, next), errors.New("it ended at once, as it does if it passes no input on"))
				recordFailures(c, []string{host}, way, stderr.or(err)+advice)
			})
		}
		logins.Wait()
	}
}

// script is one line for the remote sh. It comes by standard input, so that it
// does not matter which login shell, if any, reads the command's arguments.
func script(self string, size int64) string {
	quoted := "'" + strings.ReplaceAll(self, "'", `'\''`) + "'"
	return fmt.Sprintf(`%s=-; export %[1]s; p=%s; if [ "$("$p" agent --fingerprint 2>/dev/null </dev/null)" = %s ]; then exec "$p" agent; fi; %s`+"\n",
		find.AgentVariable, quoted, Fingerprint(), receiveBinary(size))
}

func login(ctx context.Context, c *fanout.Cluster, host string, cmd *exec.Cmd, tokenSent func()) error {
	if !hostlist.Valid(host) {
		return errors.New("that is not a host name")
	}
	self, errPath := os.Executable()
	binary, errOpen := os.Stat("/proc/self/exe")
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal and its Ctrl-C
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errPath, errOpen, errIn, errOut); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer endWith(ctx, cmd)()
	_, err := io.WriteString(in, script(self, binary.Size()))
	// Login scripts may print things of their own.
	for lines := bufio.NewReader(out); err == nil; {
		text, ended := lines.ReadString('\n')
		if ended != nil {
			break
		}
		switch line := strings.TrimSpace(text); {
		case strings.HasSuffix(line, wantBinary):
			err = sendBinary(in)
			slog.Debug("sent the binary, as the node lacks this build", "node", host, "error", err)
		case strings.HasSuffix(line, WantJoinToken):
			token := c.JoinToken(host)
			token.MayTunnel = true
			_, err = in.Write(encodeToken(token))
			tokenSent()
		case strings.HasSuffix(line, WantTunnel):
			slog.Debug("an agent cannot connect, and talks through its remote shell", "node", host)
			err = cmp.Or(c.ServeTunnel(host, lines, in), errors.New("its input or output was closed"))
		}
	}
	in.Close()
	return cmp.Or(cmd.Wait(), err)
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
