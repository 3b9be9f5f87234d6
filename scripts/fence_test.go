package scripts

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// caller is someone who runs the fence.
type caller struct {
	name  string
	words []string
	// confined is set where the kernel refuses a PID namespace.
	confined bool
}

func eachCaller(t *testing.T, test func(*testing.T, caller)) {
	for _, c := range []caller{
		{name: "this user"},
		{name: "an ordinary user", words: strings.Fields("setpriv --reuid=4321 --regid=4321 --clear-groups")},
		{name: "root in a container", words: strings.Fields("setpriv --bounding-set=-sys_admin"), confined: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.words != nil {
				mpitest.NeedRoot(t)
			}
			test(t, c)
		})
	}
}

// command runs a script in a copy of the fence that every user can read.
func (c caller) command(t *testing.T, script string) *exec.Cmd {
	dir, err := os.MkdirTemp("", "pdbg")
	mpitest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	text, err := os.ReadFile("fence.sh")
	mpitest.Must(t, err)
	mpitest.Must(t, os.Chmod(dir, 0o755))
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "fence.sh"), text, 0o755))
	argv := slices.Concat(c.words, []string{"sh", "-c", `./fence.sh sh -c "$0"; exit $?`, script})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func TestNothingOutlivesTheFence(t *testing.T) {
	// The daemon leaves the session, and holds the standard output open for as long as it lives.
	const daemon = `setsid sh -c 'trap "" INT TERM HUP; echo ready; exec sleep 300' & `
	endings := []struct {
		name, script string
		end          func(caller *os.Process) error
	}{
		{"the command exits", "sleep 0.1", nil},
		{"the command is killed", "sleep 0.1; kill -KILL $$", nil},
		{"the caller is killed", "wait", (*os.Process).Kill},
		{"Ctrl-C", "wait", func(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGINT) }},
		{"the caller's group is killed", "wait", func(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGKILL) }},
	}
	eachCaller(t, func(t *testing.T, c caller) {
		for _, ending := range endings {
			t.Run(ending.name, func(t *testing.T) {
				reader, writer, err := os.Pipe()
				mpitest.Must(t, err)
				defer reader.Close()
				mpitest.Must(t, reader.SetDeadline(time.Now().Add(mpitest.Timeout)))
				cmd := c.command(t, daemon+ending.script)
				cmd.Stdout = writer
				mpitest.Must(t, cmd.Start())
				writer.Close()
				if ending.end != nil {
					_, err = bufio.NewReader(reader).ReadString('\n')
					mpitest.Must(t, err)
					mpitest.Must(t, ending.end(cmd.Process))
				}
				if _, err := io.ReadAll(reader); err != nil {
					t.Errorf("the daemon lives on: %v", err)
				}
				_ = cmd.Wait() // it may have been killed
			})
		}
	})
}

func TestFenceKeepsTheUserAndTheStatus(t *testing.T) {
	const who = `id -u; grep -E 'CapEff|SigIgn' /proc/self/status; exit 7`
	eachCaller(t, func(t *testing.T, c caller) {
		argv := append(slices.Clone(c.words), "sh", "-c", who)
		plain, fenced := mpitest.Run(t, exec.Command(argv[0], argv[1:]...)), mpitest.Run(t, c.command(t, who))
		if fenced.Code != 7 || fenced.Stdout != plain.Stdout {
			t.Errorf("got %+v, and without the fence %+v", fenced, plain)
		}
		if c.confined && !strings.Contains(fenced.Stderr, "no PID namespace") {
			t.Errorf("the fence hides that it is weaker: %q", fenced.Stderr)
		}
	})
}

func TestFenceReapsOrphans(t *testing.T) {
	const script = `orphan=$(true & echo $!); for i in $(seq 600); do [ -e /proc/$orphan ] || exit 0; sleep 0.05; done; exit 1`
	result := mpitest.Run(t, caller{}.command(t, script))
	mpitest.Need(t, !strings.Contains(result.Stderr, "no PID namespace"), "a PID namespace")
	if result.Code != 0 {
		t.Errorf("the orphan stays a zombie: %+v", result)
	}
}

func TestFenceLimits(t *testing.T) {
	const (
		memory = `dd if=/dev/zero of=/dev/null bs=200M count=1`
		tasks  = `for i in $(seq 60); do sleep 300 & done`
	)
	for setting, script := range map[string]string{"PDBG_TEST_MEMORY=50": memory, "PDBG_TEST_TASKS=40": tasks} {
		t.Run(setting, func(t *testing.T) {
			mpitest.NeedRoot(t)
			if result := mpitest.Run(t, caller{}.command(t, script)); result.Code != 0 {
				t.Fatalf("within the usual limits: %+v", result)
			}
			cmd := caller{}.command(t, script)
			cmd.Env = append(os.Environ(), setting)
			result := mpitest.Run(t, cmd)
			mpitest.Need(t, !strings.Contains(result.Stderr, "no cgroup can be made"), "a cgroup")
			if result.Code == 0 {
				t.Errorf("the limit does not hold: %+v", result)
			}
		})
	}
}
