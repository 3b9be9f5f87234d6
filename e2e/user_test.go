package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// user is an ordinary user with a read-only home directory, and one folder to work in.
type user struct {
	t     *testing.T
	c     mpitest.Config
	dir   string
	words []string
}

func newUser(t *testing.T, c mpitest.Config) user {
	mpitest.NeedRoot(t)
	dir, home := sharedDir(t), sharedDir(t)
	mpitest.Must(t, os.Chmod(home, 0o555))
	return user{t, c, dir, slices.Concat(asNobody, []string{"env", "-C", dir, "-u", "XDG_CACHE_HOME", "-u", "XDG_RUNTIME_DIR",
		"HOME=" + home, "TMPDIR=" + dir, "OMPI_MCA_btl_vader_backing_directory=" + dir})}
}

func (u user) start(argv ...string) *mpitest.Job {
	return mpitest.Start(u.t, u.c.Env(), slices.Concat(u.words, argv)...)
}

// pdbg runs a command to its end, and wants that exit code and those texts.
func (u user) pdbg(code int, args []string, texts ...string) {
	u.t.Helper()
	job := u.start(append([]string{mpitest.Binary(u.t)}, args...)...)
	if got := job.Wait(); got != code {
		u.t.Errorf("%q exited %d, want %d\n%s", args, got, code, &job.Stderr)
	}
	wantText(u.t, job.Stdout.String()+job.Stderr.String(), texts...)
}

// screens opens a command in a terminal, and quits once it shows the deadlock.
func (u user) screens(args string) {
	u.t.Helper()
	mpitest.WantScreens(u.t, u.start, sharedDir(u.t), args)
}

func TestEveryCommandAsAnOrdinaryUser(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "gcore")
	u := newUser(t, anyBuild(t))
	ring := u.c.Command(2, copyInto(t, u.dir, u.c.Compile(t, ringSource, "-O0")))
	line, words := "ring.c:"+strconv.Itoa(mpitest.Line(t, ringSource, "hangs")), strings.Fields

	job := u.start(ring...)
	job.Await("ready", 2)
	u.pdbg(0, words("jobs"), job.PID())
	u.pdbg(0, words("doctor "+job.PID()), "ob1")
	u.pdbg(120, words("dump -o a.json"), line)
	u.pdbg(120, words("watch --hang-after 100ms -o b.json"), line)
	u.pdbg(0, []string{"exec", "-c", "halt; print rank + 40"}, "41")
	u.screens("attach")
	server := u.start(mpitest.Binary(t), "serve")
	server.Until("its socket", func() bool { return strings.Contains(server.Stdout.String()+server.Stderr.String(), ".sock") })
	server.Kill()
	s := job.Dump() // as root
	wantRing(t, s, 2)
	u.start("gcore", "-o", "core", strconv.Itoa(s.Jobs[0].Ranks[0].PID)).Wait()
	job.Kill()

	u.pdbg(121, words("cores core."+strconv.Itoa(s.Jobs[0].Ranks[0].PID)), line)
	u.pdbg(0, words("report --format html a.json"), "MPI_Ssend")
	u.pdbg(0, words("diff a.json b.json"))
	u.screens("view a.json")
	u.pdbg(0, words("version"), "pdbg")
	// These keep what they make.
	u.pdbg(0, words("mpir -- true"))
	u.pdbg(0, slices.Concat(words("doctor --calibrate --"), u.c.Command(2, words("--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any")...)), "pdbg-cache-")
	u.pdbg(120, slices.Concat(words("run --trace --json --hang-after 100ms --"), ring), `"file": "ring.c"`, `"engine": "ob1"`, "TMPDIR")
}

// TestYama needs a kernel on which only descendants may be traced, as
// scripts/arm64.sh has. It is the one test that CI skips for want of something.
func TestYama(t *testing.T) {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) != "1\n" {
		t.Skip("kernel.yama.ptrace_scope is not 1")
	}
	u := newUser(t, anyBuild(t))
	// Open MPI's shared memory would let anyone trace the ranks.
	ring := slices.Concat([]string{"env", "OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_smsc=^cma", "UCX_HANDLE_ERRORS=none"},
		u.c.Command(2, copyInto(t, u.dir, u.c.Compile(t, ringSource))))

	alone := u.start(ring...)
	alone.Await("ready", 2)
	u.pdbg(2, []string{"dump"}, "ptrace_scope", "pdbg run")
	alone.Kill()

	watched := u.start(slices.Concat([]string{mpitest.Binary(t), "run", "--hang-after", "1h", "--"}, ring)...)
	watched.Await("ready", 2)
	u.pdbg(120, []string{"dump"}, "ring.c:"+strconv.Itoa(mpitest.Line(t, ringSource, "hangs")))
}
