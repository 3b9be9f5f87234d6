package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// codePattern matches a fenced block, or code within a line.
var codePattern = regexp.MustCompile("(?s)```\\w*\n(.*?)```|`([^`]+)`")

// recipe returns the first code in a page of the manual that has a text in it, with each
// pair of words replaced. The words are the examples' own: a job's number, or a time.
func recipe(t *testing.T, page, text string, replace ...string) string {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(mpitest.Root(), "docs", page))
	mpitest.Must(t, err)
	for _, m := range codePattern.FindAllStringSubmatch(string(manual), -1) {
		if code := m[1] + m[2]; strings.Contains(code, text) {
			return strings.NewReplacer(replace...).Replace(code)
		}
	}
	t.Fatalf("docs/%s has no code with %q", page, text)
	return ""
}

// soon stands for the manual's times to wait for a hang.
const soon = "500ms --confirm-after 100ms"

// withPdbg adds what a user of the manual has: pdbg on the PATH, and a cache.
func withPdbg(t *testing.T, env []string) []string {
	return append(slices.Clone(env), "PATH="+filepath.Dir(mpitest.Binary(t))+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+mpitest.Cache(), "OMPI_CC=gcc", "MPICH_CC=gcc")
}

// typeIn runs lines on the login node, and wants the last one's exit code and some output.
func (c *cluster) typeIn(t *testing.T, env []string, lines string, code int, says ...string) {
	t.Helper()
	shell := c.start(t, withPdbg(t, env), "bash", "-c", lines)
	got := shell.Wait()
	output := shell.Stdout.String() + shell.Stderr.String()
	if got != code || slices.ContainsFunc(says, func(text string) bool { return !strings.Contains(output, text) }) {
		t.Errorf("%s\nexited %d; want %d and %q in:\n%s", lines, got, code, says, output)
	}
}

func sizeOn(nodes int) []string {
	return []string{fmt.Sprint("--nodes=", nodes), "--ntasks=4", fmt.Sprint("--ntasks-per-node=", 4/nodes)}
}

func TestRecipesForARunningJob(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "mpich-system")
	env = append(env, "SLURM_MPI_TYPE=pmi2")
	c := newCluster(t)
	c.startSSH()
	c.startSlurm()
	const typo = "Rank 1 waits for tag 14 from rank 3, but rank 3 sent tag 41."
	for _, nodes := range []int{1, 2} {
		t.Run(fmt.Sprintf("first hang/%d nodes", nodes), func(t *testing.T) {
			id := c.startBatch(t, env, 4, "srun sh -c 'echo ready; exec "+b.Compile(t, "faults/tag_typo.c")+"'", sizeOn(nodes)...)
			c.sh(login, "for i in $(seq 30); do "+mpitest.Binary(t)+" dump slurm:"+id+"; [ $? = 120 ] && break; done; true")
			c.typeIn(t, env, recipe(t, "guide/first-hang.md", "pdbg doctor"), 0)
			c.typeIn(t, env, recipe(t, "guide/first-hang.md", "squeue --me", "4711", id), 120, typo, "tag_typo.c:12")
			c.typeIn(t, env, recipe(t, "guide/first-hang.md", "--verbose"), 0, typo)
			c.typeIn(t, env, recipe(t, "guide/first-hang.md", "--format html")+"; grep -c tag_typo.c hang.html", 0)
			c.typeIn(t, env, recipe(t, "guide/clusters.md", "pdbg.log", "4711", id)+"grep -c 'an agent joined' pdbg.log", 0, typo)
		})
		t.Run(fmt.Sprintf("targets/%d nodes", nodes), func(t *testing.T) {
			id := c.startBatch(t, env, 4, "srun "+b.Compile(t, ringSource), append(sizeOn(nodes), "--array=3")...)
			lines := recipe(t, "guide/clusters.md", "slurm:4711_3", "4711", id, "gpu[01-16]", "n[1-4]")
			for line := range strings.Lines(lines) {
				if !strings.Contains(line, "5666") && !strings.Contains(line, "flux:") && !strings.Contains(line, "pals:") { // TestSlurm and the stand-ins have those
					c.typeIn(t, env, line, 120, "DEADLOCK  4 ranks")
				}
			}
		})
		t.Run(fmt.Sprintf("preloaded trace/%d nodes", nodes), func(t *testing.T) {
			line := recipe(t, "reference/trace.md", "srun --export", "…", b.Compile(t, ringSource), "trace-library", "trace-library --mpicc "+b.Tool("mpicc"))
			id := c.startBatch(t, withPdbg(t, env), 4, line, sizeOn(nodes)...)
			s := c.pdbg("dump", "--json", "slurm:"+id).Snapshot(t)
			wantCycle(t, s, nodes)
			wantTraced(t, s)
		})
	}
}

func wantTraced(t *testing.T, s *snapshot.Snapshot) {
	t.Helper()
	for _, job := range s.Jobs {
		for _, r := range job.Ranks {
			if r.Queues.Trace == nil {
				t.Errorf("rank %d on %s was not traced", r.Rank, r.Host)
			}
		}
	}
}

func wantCrash(t *testing.T, s *snapshot.Snapshot) {
	t.Helper()
	if s.Verdict != snapshot.Crashed || s.Findings[0].Kind != snapshot.Crash || !slices.Equal(s.Findings[0].Ranks, []int{1}) ||
		s.Findings[0].Evidence[0].Line != mpitest.Line(t, failSource, "faults") {
		t.Errorf("verdict %s, findings %+v", s.Verdict, s.Findings)
	}
}

// crashSoon is the arguments with which looks/fail.c crashes in a batch job that starts
// with crashTimer. That waits until the ranks on every node are watched.
const (
	crashSoon  = " segv go.$SLURM_JOB_ID"
	crashTimer = "(until grep -q 'the job goes on' batch.out; do sleep 0.1; done; touch go.$SLURM_JOB_ID) &\n"
)

func TestRecipesThatStartAJob(t *testing.T) {
	mpitest.OnlyInFull(t)
	b, env := build(t, "openmpi-5")
	env = append(env, "SLURM_MPI_TYPE=pmix", "SLURM_KILL_BAD_EXIT=1", "SLURM_DISTRIBUTION=cyclic", "PRTE_MCA_hwloc_default_binding_policy=none",
		"PATH="+filepath.Dir(b.Tool("mpirun"))+":"+os.Getenv("PATH"))
	c := newCluster(t)
	c.startSlurm()
	ring, fail := b.Compile(t, ringSource), b.Compile(t, failSource)
	const saved = "pdbg-$SLURM_JOB_ID.json.zst"
	// script makes a batch script of a recipe.
	script := func(lines string) string {
		return "#!/bin/bash\nPATH=" + filepath.Dir(b.Tool("mpirun")) + ":$PATH\n" + crashTimer + lines + "\n"
	}
	for _, nodes := range []int{1, 2} {
		for outcome, program := range map[string]string{"hang": ring, "crash": fail + crashSoon} {
			want := func(t *testing.T, s *snapshot.Snapshot) {
				t.Helper()
				if outcome == "hang" {
					wantCycle(t, s, nodes)
				} else {
					wantCrash(t, s)
				}
			}
			t.Run(fmt.Sprintf("trace/%d nodes/%s", nodes, outcome), func(t *testing.T) {
				s := c.submit(t, env, script(recipe(t, "guide/unattended.md", "run --trace", "5m", soon, "./solver", program)), "", sizeOn(nodes)...)
				want(t, s)
				wantTraced(t, s)
			})
			t.Run(fmt.Sprintf("CI/%d nodes/%s", nodes, outcome), func(t *testing.T) {
				steps := recipe(t, "guide/unattended.md", "- if: failure()", "- run: ", "", "- if: failure()", "", "run: |", "", "30s", soon, "./tests", program, "pdbg.json", saved)
				want(t, c.submit(t, env, script("rm -f pdbg.xml pdbg.html\n"+steps), "", sizeOn(nodes)...))
				c.sh(login, `grep -q 'failures="1"' pdbg.xml && grep -qi '<html' pdbg.html`)
			})
		}
	}
	t.Run("the signal before the time limit", func(t *testing.T) {
		c.write("solver", "#!/bin/sh\nexec "+ring+"\n")
		id := c.startBatch(t, withPdbg(t, env), 4, recipe(t, "guide/unattended.md", "#SBATCH"), sizeOn(2)...)
		c.sh(login, "scancel --batch --signal=USR1 "+id+"; for i in $(seq 300); do [ -z \"$(squeue -h)\" ] && exit; sleep 0.2; done; exit 1")
		s, err := snapshot.Load(filepath.Join(c.dir, "pdbg-"+id+".json.zst"))
		mpitest.Must(t, err)
		wantCycle(t, s, 2)
	})
}
