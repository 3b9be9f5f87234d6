package branches

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// shape is a case in testprogs/branches, and what its first finding must say. That is model-labelled.
type shape struct {
	file, name string
	// effect is empty if the finding must name no branch.
	effect snapshot.Effect
	says   []string
}

var shapes = []shape{
	{"shapes.c", "skipped", snapshot.Skips, []string{"Rank 2 is ahead: it skipped the MPI_Allreduce that ranks 0-1,3 wait in.", "if (grid->ncells > 0) {", "grid->ncells is 0 on rank 2, but 512 on ranks 0-1,3"}},
	{"shapes.c", "broke_out", snapshot.LeavesLoop, []string{"if (!good && !healthy)", "break;", "sweeps is {10, 50, 10} on rank 2, but {10, 10, 10} on ranks 0-1,3"}},
	{"shapes.c", "fewer_rounds", snapshot.LeavesLoop, []string{"Rank 1 is ahead", "steps is 40 on rank 1, but 41 on ranks 0,2-3"}},
	{"shapes.c", "elsewhere", snapshot.Diverts, []string{"Rank 3 is elsewhere", "steps is 2 on rank 3"}},
	{"shapes.c", "withheld", snapshot.Withholds, []string{"Rank 1 seems to have skipped the counterpart of the MPI_Recv that rank 2 waits in.", "steps is 0 on rank 1"}},
	{"shapes.c", "one_line", "", []string{"steps is 41 on rank 3, but 40 on ranks 0-2"}},
	{"shapes.c", "by_design", "", nil},
	{"shapes.c", "master", snapshot.Holds, []string{"Rank 0 has not left", "lies before this look"}},
	{"shapes.c", "root_gives_up", snapshot.Withholds, []string{"Rank 0 seems to have skipped the counterpart of the MPI_Bcast"}},
	{"shapes.c", "other_order", snapshot.Diverts, []string{"elsewhere"}},
	{"shapes.c", "counted_on", snapshot.LeavesLoop, []string{"own.ncells is 8 on rank 3, but 9", "steps is now 8 on rank 3, but 9 on ranks 0-2; it may have changed since"}},
	{"shapes.c", "next_exchange", snapshot.Skips, []string{"Rank 2 is ahead"}},
	{"shapes.c", "no_faces", snapshot.Skips, []string{"Rank 1 is ahead: it skipped the MPI_Waitall that rank 0 waits in.", "0 on rank 1, but 4 on ranks 0,2-3"}},
	{"thrown.cpp", "thrown", snapshot.Skips, []string{"throw std::runtime_error", "cells.size() is", " 1 on rank 1, but 64 on ranks 0,2-3"}},
	{"helper.f90", "found", snapshot.Skips, []string{"found is true on ranks 0,2, but false on ranks 1,3", "the cause lies before this look"}},
	{"script.py", "returned", snapshot.Skips, []string{"self.best is 0.25 on rank 2, but 0.5 on ranks 0-1,3"}},
	{"script.py", "batches", snapshot.LeavesLoop, []string{"len(data) is 299 on rank 1, but 300 on ranks 0,2-3"}},
	{"script.py", "ended", snapshot.Skips, []string{"unless an exception has ended its script"}},
}

func (s shape) command(t *testing.T, c mpitest.Config, level string) []string {
	if filepath.Ext(s.file) == ".py" {
		return append(c.Python(t), "-B", mpitest.Source("branches/"+s.file), s.name)
	}
	return []string{c.Compile(t, "branches/"+s.file, level, mpitest.SharedCodeFlag(t, "causes"), "-I", mpitest.Source("causes")), s.name}
}

func (s shape) line(t *testing.T) int { return mpitest.Line(t, "branches/"+s.file, " "+s.name+".") }

func mustSay(t *testing.T, snap *snapshot.Snapshot, parts ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(report(snap)), " ")
	if at := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); at >= 0 {
		t.Errorf("want %q in\n%s", parts[at], report(snap))
	}
}

func (s shape) check(t *testing.T, snap *snapshot.Snapshot) {
	t.Helper()
	if snap == nil {
		t.Fatal("the job did not hang")
	}
	mustSay(t, snap, s.says...)
	switch f := snap.Findings[0]; {
	case s.effect == "" && f.Branch == nil:
	case s.effect == "" || f.Branch == nil || f.Branch.File != s.file || f.Branch.Line != s.line(t) || f.Branch.Effect != s.effect || len(f.OtherBranches) > 0:
		t.Errorf("want a branch that %q, and no other; got\n%s", s.effect, report(snap))
	}
}

func TestShapes(t *testing.T) {
	for _, s := range mpitest.Sample(t, 5, shapes) {
		levels := []string{"-O0", "-O2"}
		if filepath.Ext(s.file) == ".py" {
			levels = []string{""}
		}
		for _, level := range mpitest.Sample(t, 1, levels) {
			t.Run(s.name+level, func(t *testing.T) { s.check(t, hang(t, config(t), s.command(t, config(t), level))) })
		}
	}
}

func TestEachLibraryGivesTheBranch(t *testing.T) {
	configs := slices.Concat(mpitest.Configs(t, mpitest.OpenMPI, "ucx"), mpitest.Configs(t, mpitest.MPICH, "shm"))
	mpitest.EachOf(t, 1, configs, func(t *testing.T, c mpitest.Config) { shapes[0].check(t, hang(t, c, shapes[0].command(t, c, "-O2"))) })
}

func TestValuesAreSavedOnlyWithLocals(t *testing.T) {
	c, saved := config(t), filepath.Join(t.TempDir(), "saved.json")
	job := c.Start(t, ranks, shapes[0].command(t, c, "-O0")...)
	job.Await("ready", ranks)
	shown := mpitest.Pdbg(t, "dump", "--for", "20s", "-o", saved, job.PID()).Stdout
	if !strings.Contains(shown, "but 512 on") {
		t.Errorf("the report has no value:\n%s", shown)
	}
	for _, format := range []string{"text", "json", "html", "junit"} {
		out := mpitest.Pdbg(t, "report", "--replay", "--format", format, saved).Stdout
		if strings.Contains(out, "512 on") || strings.Contains(out, `"512"`) || !strings.Contains(out, "ncells") {
			t.Errorf("want the variable's name, and not its value, as %s:\n%s", format, out)
		}
		if _, first, _ := strings.Cut(out, "<figcaption"); format == "html" && !strings.HasPrefix(first, fmt.Sprint(` class="place">shapes.c:`, shapes[0].line(t), "<")) {
			t.Errorf("the page does not quote the branch first: %.200s", first)
		}
	}
}

func TestCoreFilesGiveTheBranch(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "gcore")
	c, prefix, args := config(t), filepath.Join(t.TempDir(), "core"), []string{"cores", "--json", "--locals"}
	job := c.Start(t, ranks, shapes[0].command(t, c, "-O2")...)
	job.Await("ready", ranks)
	for _, r := range job.Dump("--for", "20s").Jobs[0].Ranks {
		mpitest.Run(t, exec.Command("gcore", "-o", prefix, strconv.Itoa(r.PID)))
		args = append(args, fmt.Sprint(prefix, ".", r.PID))
	}
	job.Kill()
	shapes[0].check(t, mpitest.Pdbg(t, args...).Snapshot(t))
}

func TestSecretsAreNotRead(t *testing.T) {
	s := shape{"shapes.c", "secret", snapshot.Skips, nil}
	snap := hang(t, config(t), s.command(t, config(t), "-O0"))
	if s.check(t, snap); !t.Failed() && snap.Findings[0].Branch.Values != nil {
		t.Errorf("a secret was read:\n%s", report(snap))
	}
}

// An edited source would give the branch the text and the variables of another line.
func TestEditedSourceIsNotQuoted(t *testing.T) {
	text, err := os.ReadFile(mpitest.Source("branches/shapes.c"))
	mpitest.Must(t, err)
	moved, c := t.TempDir(), config(t)
	mpitest.Must(t, os.WriteFile(filepath.Join(moved, "shapes.c"), append([]byte(strings.Repeat("if (steps) {}\n", 200)), text...), 0o600))
	job := c.Start(t, ranks, shapes[0].command(t, c, "-O0")...)
	job.Await("ready", ranks)
	snap := job.Dump("--for", "20s", "--source", mpitest.Source("branches")+"="+moved)
	if b := snap.Findings[0].Branch; b == nil || b.Line != shapes[0].line(t) || b.Text != "" || b.Values != nil {
		t.Errorf("want the line alone; got\n%s", report(snap))
	}
}

func TestTraceNamesTheCallerOfAStrayCollective(t *testing.T) {
	c, s := config(t), shape{"helper.f90", "writers", snapshot.Skips, nil}
	job := mpitest.Start(t, append(c.Env(), "XDG_CACHE_HOME="+mpitest.Cache()), slices.Concat([]string{mpitest.Binary(t), "run", "--trace",
		"--hang-after", "1h", "--mpicc", c.Tool("mpicc"), "--"}, c.Command(ranks, s.command(t, c, "-O1")...))...)
	job.Await("ready", ranks)
	// This pdbg gets its look, and the answers to its questions, from the one that watches.
	snap := job.Dump("--for", "20s", "--locals")
	s.says = []string{fmt.Sprintf("Ranks 0,2 made an MPI_Bcast from output::write_index (helper.f90:%d)", shape{file: s.file, name: "stray"}.line(t)), "is_writer is now true"}
	s.check(t, snap)
}

func TestRIsComparedByItsCalls(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "Rscript")
	snap := hang(t, config(t), []string{"Rscript", mpitest.Source("branches/reduction.R")})
	if mustSay(t, snap, "MPI_Barrier", "MPI_Allreduce"); strings.Contains(snap.Findings[0].Summary, "Rf_") || !slices.Equal(snap.Findings[0].Ranks, []int{1}) {
		t.Errorf("want rank 1, and none of the interpreter's functions; got\n%s", report(snap))
	}
}
