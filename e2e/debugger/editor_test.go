package debugger

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// scene is what testdata/editor.js is told.
type scene struct {
	Request string `json:"request"`
	Args    struct {
		Target   string   `json:"target,omitempty"`
		Snapshot string   `json:"snapshot,omitempty"`
		Command  []string `json:"command,omitempty"`
		// Large is for the script: the snapshot has 20 ranks.
		Large bool `json:"large,omitempty"`
	} `json:"args"`
	Source  string `json:"source"`
	Line    int    `json:"line"`
	Summary string `json:"summary"`
	Rank    int    `json:"rank"`
}

func sceneAt(t *testing.T, request, file, marker string) scene {
	return scene{Request: request, Source: mpitest.Source(file), Line: mpitest.Line(t, file, marker)}
}

// play runs a scenario of the script, which is to exit with a code.
func (s scene) play(t *testing.T, c mpitest.Config, scenario string, code int) {
	t.Helper()
	modules := filepath.Join(mpitest.Cache(), "dap", "node_modules")
	_, err := os.Stat(modules)
	mpitest.Need(t, err == nil, "@vscode/debugadapter-testsupport")
	mpitest.NeedPrograms(t, "node")
	settings, err := json.Marshal(s)
	mpitest.Must(t, err)
	editor := mpitest.Start(t, append(c.Env(), "NODE_PATH="+modules, "XDG_CACHE_HOME="+mpitest.Cache(), "OMPI_CC=gcc"),
		"node", filepath.Join(mpitest.Root(), "e2e/debugger/testdata/editor.js"), mpitest.Binary(t), scenario, string(settings))
	if got := editor.Wait(); got != code {
		t.Errorf("%s exited %d\n%s%s", scenario, got, &editor.Stdout, &editor.Stderr)
	}
	if code == 0 {
		editor.Kill()
	}
}

const typo = "faults/tag_typo.c"

// hungJob returns a job in which rank 1 waits for a wrong tag, and its diagnosis.
func hungJob(t *testing.T, c mpitest.Config) (job *mpitest.Job, s *snapshot.Snapshot) {
	job = c.Start(t, 4, c.Compile(t, typo, "-O0"))
	job.Until("a deadlock", func() bool {
		s = &snapshot.Snapshot{}
		return json.Unmarshal([]byte(mpitest.Pdbg(t, "dump", "--json", job.PID()).Stdout), s) == nil && s.Verdict == snapshot.Deadlock
	})
	return job, s
}

func TestEditorOpensAtTheGuiltyLine(t *testing.T) {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	job, snap := hungJob(t, c)
	s := sceneAt(t, "attach", typo, "MPI_Recv")
	s.Args.Target, s.Summary, s.Rank = job.PID(), snap.Findings[0].Summary, 1
	s.play(t, c, "hang", 0)
	job.Kill()
	if mpitest.Full() { // the deadlock comes only after the editor has started the job
		later := s
		later.Request, later.Args.Target, later.Args.Command = "launch", "", c.Command(4, c.Compile(t, typo, "-O0"))
		later.play(t, c, "hang", 0)
	}

	s.Args.Target, s.Args.Snapshot, s.Args.Large = "", filepath.Join(t.TempDir(), "hang.json"), true
	for large := &snap.Jobs[0]; large.Size < 20; large.Size++ { // more bystanders
		large.Ranks = append(large.Ranks, large.Ranks[0])
		large.Ranks[large.Size].Rank = large.Size
	}
	saved, err := json.Marshal(snap)
	mpitest.Must(t, err)
	mpitest.Must(t, os.WriteFile(s.Args.Snapshot, saved, 0o644))
	s.play(t, c, "hang", 0)
}

func TestEditorOpensWhereTheRanksParted(t *testing.T) {
	const shapes = "branches/shapes.c"
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	job := c.Start(t, 4, c.Compile(t, shapes, "-O0", mpitest.SharedCodeFlag(t, "causes"), "-I", mpitest.Source("causes")), "skipped")
	job.Await("ready", 4)
	s := sceneAt(t, "attach", shapes, " skipped.")
	s.Args.Target = job.PID()
	s.play(t, c, "branch", 0)
}

func TestEditorLaunchesAJob(t *testing.T) {
	c := openMPI(t)
	s := sceneAt(t, "launch", heat, "/* SUM")
	s.Args.Command = c.Command(2, c.Compile(t, heat, "-O0", "-std=c++17"))
	s.play(t, c, "values", 0)
	if mpitest.Full() {
		s.Args.Command = c.Command(2, c.Compile(t, mishap, "-O0"), "fault")
		s.play(t, c, "crash", 0)
	}
}

func TestJobOutlivesTheEditor(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	job, s := start(t, c, 2, relax, "-O0"), sceneAt(t, "attach", relax, "/* CALL */")
	s.Args.Target = job.PID()
	s.play(t, c, "die", -1)
	wantUnharmed(t, job)
}

// The settings are those of the manual.
func TestHelix(t *testing.T) {
	mpitest.OnlyInFull(t)
	helix, home := filepath.Join(mpitest.Cache(), "helix", "bin", "hx"), t.TempDir()
	mpitest.NeedPrograms(t, helix)
	mpitest.Must(t, os.Mkdir(filepath.Join(home, "helix"), 0o755))
	mpitest.Must(t, os.WriteFile(filepath.Join(home, "helix", "languages.toml"), fmt.Appendf(nil, `[[language]]
name = "c"
[language.debugger]
name = "pdbg"
transport = "stdio"
command = %q
args = ["dap"]
[[language.debugger.templates]]
name = "job"
request = "attach"
completion = ["target"]
args = { target = "{0}" }
`, mpitest.Binary(t)), 0o644))
	job, _ := hungJob(t, mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0])
	term := openProgram(t, []string{"XDG_CONFIG_HOME=" + home, "XDG_CACHE_HOME=" + home}, helix, "other.c")
	term.sees("other.c")
	term.enter(":debug-start job "+job.PID()).sees("tag_typo.c", "MPI_Recv(&edge", fmt.Sprintf(" %d:", mpitest.Line(t, typo, "MPI_Recv")))
	term.enter(":debug-eval rank+4320").sees("4321")
	term.enter(":quit-all!").sees("exit status 0")
	job.Until("the ranks to be let go", func() bool { return len(tracers(job)) == 0 })
}
