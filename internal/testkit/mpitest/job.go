package mpitest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// Timeout is how long a test waits for something that should come at once.
// PDBG_TEST_TIMEOUT lengthens it for a slow machine.
var Timeout = func() time.Duration {
	longer, _ := time.ParseDuration(os.Getenv("PDBG_TEST_TIMEOUT"))
	return max(longer, time.Minute)
}()

// Job is a command that a test started. It ends with the test, along with
// everything that it started.
type Job struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Output

	t    testing.TB
	done chan struct{}
}

// Command returns the words that run a program on n ranks.
func (c Config) Command(n int, program ...string) []string {
	return slices.Concat(c.Launcher(), []string{"-n", strconv.Itoa(n)}, program)
}

// Start runs a program on n ranks.
func (c Config) Start(t testing.TB, n int, program ...string) *Job {
	t.Helper()
	return Start(t, c.Env(), c.Command(n, program...)...)
}

// Start runs a command that uses MPI, at low priority, in a folder of its
// own, once no other test on this machine runs one.
func Start(t testing.TB, env []string, argv ...string) *Job {
	t.Helper()
	Exclusive(t)
	// Socket paths go under TMPDIR and must be short, which t.TempDir is not.
	dir, err := os.MkdirTemp("", "pdbg")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	j := &Job{t: t, done: make(chan struct{})}
	j.Cmd = exec.Command("nice", argv...)
	j.Cmd.Dir = dir
	j.Cmd.Env = append(slices.Clone(env), "TMPDIR="+dir, "OMPI_MCA_btl_vader_backing_directory="+dir, j.marker())
	j.Cmd.Stdout, j.Cmd.Stderr = &j.Stdout, &j.Stderr
	j.Cmd.WaitDelay = time.Second
	if err := j.Cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = j.Cmd.Wait() // the status is in ProcessState
		close(j.done)
	}()
	t.Cleanup(j.Kill)
	return j
}

// marker is an environment entry that only this job's processes inherit. It begins
// with the value by which scripts/fence.sh finds what a killed test has left.
func (j *Job) marker() string { return "PDBG_TEST_JOB=" + os.Getenv("PDBG_TEST_JOB") + j.Cmd.Dir }

// PID returns the command's process id, as an argument for pdbg.
func (j *Job) PID() string { return strconv.Itoa(j.Cmd.Process.Pid) }

// Processes returns the live processes that the job consists of.
func (j *Job) Processes() []int {
	pids, _ := procfs.IDs("/proc")
	return slices.DeleteFunc(pids, func(pid int) bool { return !j.has(pid) })
}

func (j *Job) has(pid int) bool {
	env, _ := os.ReadFile(procfs.Path(pid, "environ"))
	return bytes.Contains(env, []byte(j.marker()+"\x00"))
}

// Kill ends the job's processes.
func (j *Job) Kill() {
	defer removeRegions(j.Processes())
	_ = j.Cmd.Process.Kill()
	for deadline := time.Now().Add(Timeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		pids := j.Processes()
		if len(pids) == 0 {
			break
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	<-j.done
}

// Ended reports whether the command has exited.
func (j *Job) Ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Wait returns the command's exit code once it has one; -1 after a signal.
func (j *Job) Wait() int {
	j.t.Helper()
	j.Until("the job to end", j.Ended)
	return j.Cmd.ProcessState.ExitCode()
}

// Await waits until text has appeared n times on the job's standard output.
func (j *Job) Await(text string, n int) {
	j.t.Helper()
	j.Until(strconv.Itoa(n)+" times "+strconv.Quote(text), func() bool { return strings.Count(j.Stdout.String(), text) >= n })
}

// Until waits for a condition, and fails the test if the job ends first.
func (j *Job) Until(what string, holds func() bool) {
	j.t.Helper()
	for deadline := time.Now().Add(Timeout); ; time.Sleep(10 * time.Millisecond) {
		ended := j.Ended()
		if holds() {
			return
		}
		if ended || time.Now().After(deadline) {
			j.t.Fatalf("waited in vain for %s (job ended: %v)\nstdout:\n%s\nstderr:\n%s", what, ended, &j.Stdout, &j.Stderr)
		}
	}
}

// turn is this process's hold on the machine-wide lock.
var turn struct {
	sync.Mutex
	holders int
	file    *os.File
	// latest is the test that the journal names last.
	latest testing.TB
}

// Exclusive keeps the tests of other processes from running MPI jobs until
// this test ends: ranks spin, and jobs that share processors starve each other.
func Exclusive(t testing.TB) {
	t.Helper()
	turn.Lock()
	defer turn.Unlock()
	if turn.holders == 0 {
		if err := os.MkdirAll(Cache(), 0o755); err != nil {
			t.Fatal(err)
		}
		file, err := os.OpenFile(filepath.Join(Cache(), "lock"), os.O_CREATE|os.O_RDONLY, 0o644)
		if err != nil {
			t.Fatal(err)
		}
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
			t.Fatal(err)
		}
		turn.file = file
	}
	turn.holders++
	t.Cleanup(func() {
		turn.Lock()
		defer turn.Unlock()
		turn.holders--
		if turn.holders == 0 {
			_ = turn.file.Close()
			time.Sleep(time.Millisecond) // lets a waiting process have its turn
		}
	})
	if turn.latest != t {
		turn.latest = t
		Must(t, writeJournal(t))
	}
}
