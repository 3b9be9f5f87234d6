package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
)

// stillDumps is how often each job is dumped while it stands still.
var stillDumps = mpitest.Rounds(1, 8)

// stillProgram is a correct program that stands still for as long as it is told.
type stillProgram struct {
	file       string
	flags, env []string
	ranks      int
}

var (
	envLine   = regexp.MustCompile(`Env: (.+)`)
	ranksLine = regexp.MustCompile(`Ranks: (\d)`)
)

func stillPrograms(t *testing.T) (all []stillProgram) {
	files, _ := filepath.Glob(mpitest.Source("still/*.*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		mpitest.Must(t, err)
		if !strings.Contains(string(text), "Still: ") {
			continue
		}
		p := stillProgram{file: filepath.Base(file), ranks: 2}
		if m := flagsLine.FindSubmatch(text); m != nil {
			p.flags = strings.Fields(string(m[1]))
		}
		if m := envLine.FindSubmatch(text); m != nil {
			p.env = strings.Fields(string(m[1]))
		}
		if m := ranksLine.FindSubmatch(text); m != nil {
			p.ranks, _ = strconv.Atoi(string(m[1]))
		}
		all = append(all, p)
	}
	if len(all) < 25 {
		t.Fatalf("found only %d programs that stand still", len(all))
	}
	return all
}

// stillBuild is one way to build a program. The libraries' names start like those
// of MPI's own, or of a run-time.
type stillBuild struct{ optimise, library string }

var stillBuilds = []stillBuild{{"-O2", ""}, {"-O2", "libevents.so"}, {"-O0", "libmpi_tools.so"}, {"-O0", ""}}

func (b stillBuild) String() string { return strings.TrimSpace(b.optimise + " " + b.library) }

// command builds the program, and returns all of its command but the seconds.
func (p stillProgram) command(t *testing.T, c mpitest.Config, b stillBuild) []string {
	if filepath.Ext(p.file) == ".py" {
		return append(c.Python(t), "-B", mpitest.Source("still/"+p.file))
	}
	dir := t.TempDir()
	install := func(from, name string) string {
		code, err := os.ReadFile(from)
		mpitest.Must(t, err)
		mpitest.Must(t, os.WriteFile(filepath.Join(dir, name), code, 0o755))
		return filepath.Join(dir, name)
	}
	command := append([]string{"env"}, p.env...)
	mpitest.NeedPreloads(t, command)
	if p.file == "gpu_callback.c" {
		install(c.Compile(t, "still/device.c", "-shared", "-fPIC"), "libcuda.so.1")
		command = append(command, "LD_LIBRARY_PATH="+dir)
	}
	flags := slices.Concat(p.flags, []string{b.optimise, mpitest.SharedCodeFlag(t, "still")})
	if b.library == "" {
		return append(command, c.Compile(t, "still/"+p.file, flags...))
	}
	library := c.Compile(t, "still/"+p.file, append(flags, "-DLIBRARY", "-shared", "-fPIC", "-Wl,-Bsymbolic-functions")...)
	return append(command, c.Compile(t, "still/host.c"), install(library, b.library))
}

// dumpWhileStill runs the program once, and returns the dumps that found it standing
// still. It fails the test if any dump accuses the job, or if the job fails.
func (p stillProgram) dumpWhileStill(t *testing.T, c mpitest.Config, command []string, still time.Duration) (stalled []*snapshot.Snapshot) {
	const settle, dumpTime = 120 * time.Millisecond, 400 * time.Millisecond
	job := c.Start(t, p.ranks, append(command, fmt.Sprint(still.Seconds()))...)
	job.Await("ready", p.ranks)
	lastStart := time.Now().Add(still - dumpTime)
	time.Sleep(settle)
	for len(stalled) < stillDumps && time.Now().Before(lastStart) {
		result := mpitest.Pdbg(t, "dump", "--json", job.PID())
		if result.Stdout == "" { // it has just ended
			break
		}
		switch s := result.Snapshot(t); s.Verdict {
		case snapshot.Deadlock, snapshot.Crashed:
			t.Fatalf("a correct job was accused:\n%s", report(s))
		case snapshot.Stalled:
			stalled = append(stalled, s)
		}
	}
	if code := job.Wait(); code != 0 || strings.Count(job.Stdout.String(), "correct") != p.ranks {
		t.Fatalf("the job exited %d\nstdout:\n%s\nstderr:\n%s", code, &job.Stdout, &job.Stderr)
	}
	return stalled
}

// TestStill dumps correct programs while they stand still. A short run takes a fifth
// of them, each built in one way. A full one builds each in every way: at -O2 for both
// families of MPI, and at -O0 for one of them in turn.
func TestStill(t *testing.T) {
	families := [][]mpitest.Config{openMPI(t)}
	if mpich := allConfigs(t)[len(families[0]):]; len(mpich) > 0 {
		families = append(families, mpich)
	}
	total := 0
	for i, p := range stillPrograms(t) {
		for f, configs := range families {
			for k, b := range stillBuilds {
				turn := i + seed.Turn(20)
				taken := turn%5 == 0 && f == turn/5%len(families) && k == turn/10%2
				if mpitest.Full() {
					taken = b.optimise == "-O2" || f == (i+k)%len(families)
				}
				if !taken || (filepath.Ext(p.file) == ".py" && k > 1) {
					continue
				}
				c := configs[(i+k)%len(configs)]
				t.Run(fmt.Sprint(p.file, "/", c, "/", b), func(t *testing.T) {
					command := p.command(t, c, b)
					still := 350*time.Millisecond + time.Duration(stillDumps)*360*time.Millisecond
					var stalled []*snapshot.Snapshot
					for try := range time.Duration(3) { // a loaded machine needs longer
						stalled = p.dumpWhileStill(t, c, command, still<<try)
						if len(stalled) > 0 {
							break
						}
					}
					if len(stalled) == 0 {
						t.Fatal("the job was never seen to stand still")
					}
					total += len(stalled)
					t.Log(stalled[0].Doubts)
					if k == 0 {
						record(t, "still", p.file, c, stalled[0])
					}
				})
			}
		}
	}
	t.Logf("%d dumps found a correct job standing still", total)
}

// TestGeneratedPrograms dumps random programs with communicators, wildcards,
// nonblocking calls and threads while one part of each is held up.
func TestGeneratedPrograms(t *testing.T) {
	configs, rounds := allConfigs(t), mpitest.Rounds(4, 30)
	if !mpitest.Full() {
		configs = []mpitest.Config{configs[0], configs[len(configs)-1]}
	}
	for i, c := range configs {
		t.Run(c.String(), func(t *testing.T) { dumpGenerated(t, c, int(seed.Value())+i, rounds) })
	}
}

func dumpGenerated(t *testing.T, c mpitest.Config, seed, rounds int) {
	const size = 3
	job := c.Start(t, size, c.Compile(t, "still/generated.c"), strconv.Itoa(seed), strconv.Itoa(rounds))
	stalled := 0
	for round := 1; round <= rounds; round++ {
		job.Await("held", round)
		time.Sleep(50 * time.Millisecond) // for the others to get as far as they can
		switch s := job.Dump(); s.Verdict {
		case snapshot.Stalled:
			stalled++
		case snapshot.Deadlock, snapshot.Crashed:
			t.Errorf("round %d was accused:\n%s", round, report(s))
		}
		mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, fmt.Sprint("go.", round)), nil, 0o644))
	}
	t.Logf("%d of %d rounds stood still", stalled, rounds)
	if code := job.Wait(); code != 0 || stalled == 0 {
		t.Errorf("the job exited %d, and stood still %d times\n%s", code, stalled, &job.Stderr)
	}
}

// TestRunLetsAStillJobFinish outlasts both of the proofs after which run ends a job.
func TestRunLetsAStillJobFinish(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)[0]
	program := stillProgram{file: "finalize_cleanup.c"}.command(t, c, stillBuilds[1])
	run := []string{mpitest.Binary(t), "run", "--hang-after", "200ms", "--confirm-after", "200ms", "--"}
	job := mpitest.Start(t, c.Env(), append(run, c.Command(2, append(program, "6")...)...)...)
	if code := job.Wait(); code != 0 || !strings.Contains(job.Stderr.String(), "in a callback of MPI_Finalize") {
		t.Errorf("want a stall to be reported, and status 0; got %d\n%s", code, &job.Stderr)
	}
}
