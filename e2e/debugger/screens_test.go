package debugger

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

func TestFromADeadlockToItsLine(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		const file = "faults/tag_typo.c"
		job := start(t, c, 4, file)
		source := fmt.Sprintf("=>%4d          MPI_Recv(&edge, 1, MPI_DOUBLE, 3, 14,", mpitest.Line(t, file, "HERE"))
		term := open(t, nil, "attach", job.PID())
		term.sees("DEADLOCK", "Rank 1 waits for tag 14 from rank 3, but rank 3 sent tag 41.", source, "? help")
		term.press("Enter").sees("Rank 1  MPI_Recv(source=3, tag=14", "unexpected  from rank 3, tag 41", source)
		term.press("Escape", "3").sees("1 < 3 tag 14", "1 < 3 tag 41", "00 00 00 00 00 00 f0 3f") // the buffer holds 1.0
		term.press("4").sees("MPI_Barrier", "[ranks 0,2-3]")
		term.press("5").sees("─> rank 1", "waiting on rank 3  (cycle)")
		term.press("6").sees("MPI_COMM_WORLD", "ranks 0-3")
		term.press("7").sees("resident", "MiB")
		term.press("r").sees("Nothing moved since the last look.")

		saved := filepath.Join(t.TempDir(), "saved.json.zst")
		term.press("w", "C-u").enter(saved).sees("Saved ")
		term.press("q").sees("exit status 0")
		if s, err := snapshot.Load(saved); err != nil || s.Verdict != snapshot.Deadlock || job.Ended() {
			t.Errorf("the saved snapshot or the job is gone: %v", err)
		}
	})
}

func TestDebuggingInTheTerminal(t *testing.T) {
	onBothFamilies(t, func(t *testing.T, c mpitest.Config) {
		job := start(t, c, 4, relax, "-O0")
		term := open(t, nil, "attach", job.PID())
		term.sees("RUNNING", "Moved since the last look: ranks 0-3")
		term.press(":").enter("break " + at(t, "CALL")).enter("continue").enter("").enter("print residual")
		term.sees("rank 2       1e+06  <- outlier", "double weight = weigh(&first, 2);")
		term.enter("step").sees("ranks 0-3  stopped in weigh  "+at(t, "WEIGH"), "double sum =")
		term.sees("STOPPED  4 ranks")
		term.click(16, 2).press("l", "F", "r", "a", "n", "k", "Home").enter("print ").sees("rank = 1  (rank 1)")
		term.enter("focus all; detach").sees("ranks 0-3  running free")
		finish(t, job, 4)
		term.press("Escape", "r").sees("FINISHED")
		term.press("C-c").sees("exit status 0")
	})
}

func TestScreensWhileOneRankIsHeld(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	term := open(t, nil, "attach", job.PID())
	term.sees("RUNNING")
	term.press(":").enter("break weigh if $rank == 1; continue").sees("rank 0  blocked in MPI_", "The blocked ranks have not stopped.")
	term.press("Escape", "1").sees("STOPPED  2 ranks", "pdbg's debugger holds it")
	term.press(":").enter("delete; break weigh if 0; continue").enter("print 6 * 7").sees("(pdbg) print 6 * 7", "That waits until the ranks have stopped.")
	term.enter("halt").sees("6 * 7 = 42")
	term.press("Escape", "q").sees("exit status 0")
	finish(t, job, 2)
}

func TestLostTerminalFreesTheRanks(t *testing.T) {
	job := start(t, openMPI(t), 2, relax, "-O0")
	term := open(t, nil, "attach", job.PID())
	term.sees("RUNNING")
	term.press(":").enter("break weigh; continue").sees("stopped in weigh")
	term.hangUp()
	job.Until("the ranks to be let go", func() bool { return len(tracers(job)) == 0 })
	finish(t, job, 2)
}

func TestRunOpensTheScreensAndThenWatches(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPI(t)
	command := c.Command(4, c.Compile(t, "faults/tag_typo.c"))
	mpitest.Binary(t)
	mpitest.Exclusive(t)
	settings := slices.DeleteFunc(c.Env(), func(entry string) bool { return !strings.HasPrefix(entry, "OMPI_") })
	term := open(t, settings, append([]string{"run", "--tui", "--hang-after", "1s", "--timeout", "60s", "--", "nice"}, command...)...)
	if screen := term.sees("DEADLOCK", "rank 3 sent tag 41", "8 Debug"); strings.Contains(screen, "ready") {
		t.Errorf("the job's output is on the screen:\n%s", screen)
	}
	term.press("q").sees("exit status 120")
	if all := term.tmux("capture-pane", "-p", "-S", "-"); strings.Count(all, "ready") != 4 {
		t.Errorf("the job's output is missing:\n%s", all)
	}
}

func save(t *testing.T, j *synthetic.Job) string {
	earlier, latest := synthetic.Looks(j)
	diagnose.Apply(earlier, latest)
	file := filepath.Join(t.TempDir(), "snapshot.json")
	if err := latest.Save(file); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestViewOfFiftyThousandRanks(t *testing.T) {
	j := synthetic.Ring(50000)
	j.Ranks[7].Queues.Receives, j.Ranks[7].Queues.Note = nil, "the list was torn"
	term := open(t, nil, "view", save(t, j))
	term.sees("50,000 ranks", "dest=r+1", "main.c is not here")
	term.press("2").sees("root cause: 50,000", "(64 to a cell)")
	term.press("/").enter("31337").press("Enter").sees("31337#")
	term.press("/").enter("31337").press("Enter").sees("Rank 31337  MPI_Ssend(dest=31338")
	term.click(26, 2).sees("sends: 50,000", "receives: 0 or more", "7: UNKNOWN")
	term.press("f").enter("ranks=40000-40009 peer=40005").sees("sends: 1 ", "40004 > 40005 tag 7", "none")
	term.press("Enter").sees("Rank 40005 has an unexpected message from rank 40004")
	term.press("f").enter("size=3").sees(`"size" is not one of`)
	term.press("?").sees("search this screen")
	term.tmux("resize-window", "-x", "130", "-y", "40")
	term.press("2").sees("(32 to a cell)")
	term.press(":").sees("This is a saved snapshot")
}

func TestPlainTerminalAndMovedSources(t *testing.T) {
	j := synthetic.TagTypo(4)
	j.Ranks[1].Call.File, j.Ranks[1].Call.Path, j.Ranks[1].Call.Line = "tag_typo.c", "/elsewhere/faults/tag_typo.c", 1
	j.Ranks[1].Host = synthetic.Hostile
	term := open(t, []string{"NO_COLOR=1", "LC_ALL=C", "TERM=vt100"}, "view", save(t, j))
	term.sees("tag_typo.c is not here")
	term.press("m").enter("/elsewhere=" + mpitest.Source("")).sees("=>   1  /* Rank 3 sends tag 41")
	term.press("Enter").sees(`on \x1b[2J\n`)
	term.press("2").sees("0c 1# 2c 3#")
	term.press("5").sees("> rank 1")
	if screen := term.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[([0-9]+;)*(3[0-8]|9[0-7])[;m]`).MatchString(screen) {
		t.Errorf("the screen has colours: %q", screen)
	}
	if run := mpitest.Pdbg(t, "view", save(t, j)); run.Code != 2 || !strings.Contains(run.Stderr, "needs a terminal") {
		t.Errorf("without a terminal: exit %d, %s", run.Code, run.Stderr)
	}
}

// BenchmarkFirstScreen measures from the start of tmux to the diagnosis of 32
// deadlocked ranks.
func BenchmarkFirstScreen(b *testing.B) {
	c := mpitest.Configs(b, mpitest.OpenMPI, "ob1")[0]
	job := c.Start(b, 32, c.Compile(b, "faults/ssend_ring.c"))
	job.Await("ready", 32)
	mpitest.Binary(b)
	for b.Loop() {
		term := open(b, nil, "attach", job.PID())
		term.sees("Ranks 0-31 wait on each other")
		term.hangUp()
	}
}
