package ui_test

import (
	"flag"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "500")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func diagnosed(jobs ...*synthetic.Job) *snapshot.Snapshot {
	earlier, latest := synthetic.Looks(jobs...)
	diagnose.Apply(earlier, latest)
	return latest
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func render(t failer, write func(io.Writer, *snapshot.Snapshot) error, s *snapshot.Snapshot) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b, s); err != nil {
		t.Fatalf("%v", err)
	}
	return b.String()
}

func text(o ui.Options) func(io.Writer, *snapshot.Snapshot) error {
	return func(w io.Writer, s *snapshot.Snapshot) error { return ui.Text(w, s, o) }
}

func diffFrom(a *snapshot.Snapshot) func(io.Writer, *snapshot.Snapshot) error {
	return func(w io.Writer, b *snapshot.Snapshot) error { return ui.Diff(w, a, b, ui.Options{}) }
}

func contains(t failer, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q is missing from:\n%.20000s", part, got)
		}
	}
}

func TestTextStartsWithTheDiagnosis(t *testing.T) {
	const want = `DEADLOCK  4 ranks, Open MPI 5.0.11 on UCX

Rank 1 waits for tag 14 from rank 3, but rank 3 sent tag 41.
  rank 1  MPI_Recv(source=3, tag=14, MPI_COMM_WORLD)   main.c:8  in main
          arrived, unmatched: from rank 3, tag 41, 8 bytes, MPI_COMM_WORLD
  rank 3  MPI_Barrier(MPI_COMM_WORLD)                  main.c:11  in main
          never came: rank 1
  Check the tags of this receive and of rank 3's send.

Waiting on them: ranks 0,2 in MPI_Barrier   main.c:11

Ranks
  ranks 0,2-3  MPI_Barrier(MPI_COMM_WORLD)                  main.c:11  in main
               sends, receives, unexpected  none
  rank 1       MPI_Recv(source=3, tag=14, MPI_COMM_WORLD)   main.c:8  in main
               receives    from rank 3, tag 14, 8 bytes, MPI_COMM_WORLD
               unexpected  from rank 3, tag 41, 8 bytes, MPI_COMM_WORLD
               sends       none

Stacks
`
	s := diagnosed(synthetic.TagTypo(4))
	if got := render(t, text(ui.Options{}), s); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant it to start with\n%s", got, want)
	}
	contains(t, render(t, text(ui.Options{Color: true}), s), "\x1b[1;31mDEADLOCK\x1b[0m")
}

func TestUnknownIsNotEmpty(t *testing.T) {
	j := synthetic.NewJob(3)
	j.Ranks[1].Queues = snapshot.UnknownQueues("no plug-in knows this library; run with --trace")
	j.Ranks[2].Queues.Unexpected, j.Ranks[2].Queues.Coverage = nil, snapshot.CoveragePartial
	contains(t, render(t, text(ui.Options{}), diagnosed(j)),
		"sends, receives, unexpected  none\n", "sends, receives, unexpected  UNKNOWN\n",
		"sends, receives  none found (partial view)\n", "  unexpected  UNKNOWN\n", "rank 1: queues: no plug-in knows this library; run with --trace")
}

func TestThousandsOfRanksFitAScreen(t *testing.T) {
	scattered := synthetic.NewJob(8192)
	for rank := range scattered.Ranks {
		scattered.Recv(rank, rank*31%8192, rank*7).Bytes = int64(rank)
	}
	for name, j := range map[string]*synthetic.Job{"ring": synthetic.Ring(8192), "barrier": synthetic.TagTypo(8192), "pairs": synthetic.Pairs(8192), "scattered": scattered} {
		s := diagnosed(j)
		got := render(t, text(ui.Options{Width: 110}), s)
		lines := strings.Split(got, "\n")
		for _, line := range lines {
			if len(line) > 110 || len(lines) > 60 {
				t.Fatalf("%s: %d lines, one of %d columns:\n%.6000s", name, len(lines), len(line), got)
			}
		}
		if name == "ring" {
			contains(t, got, "ranks 0-8191  MPI_Ssend(dest=r+1, tag=7", "from rank r-1, tag 7")
			contains(t, render(t, text(ui.Options{Verbose: true}), s), "from rank 4999, tag 7", "rank 8191  pid 9191 on n1")
		}
	}
}

func TestLongQueuesSayHowLongTheyAre(t *testing.T) {
	j := synthetic.NewJob(2)
	for i := range 20 {
		j.Arrive(0, 1, max(i, 9))
	}
	j.Ranks[0].Queues.Cut = &snapshot.Cut{Unexpected: 5000}
	contains(t, render(t, text(ui.Options{}), diagnosed(j)), "tag 9, 8 bytes, MPI_COMM_WORLD (10 times)", "... and 4,987 more", "Warning: Rank 0 holds 5,000 unexpected messages.")
}

func TestDiff(t *testing.T) {
	before, after := synthetic.TagTypo(4), synthetic.TagTypo(4)
	a := diagnosed(before)
	contains(t, render(t, diffFrom(a), diagnosed(after)), "DEADLOCK -> DEADLOCK", "Nothing moved.", "Unchanged: ranks 0-3")

	after.Ranks[1] = synthetic.NewJob(4).Ranks[1]
	after.Arrive(2, 1, 5)
	after.Ranks[3].Progress = "1"
	contains(t, render(t, diffFrom(a), diagnosed(after)), "DEADLOCK -> STALLED", "Gone: Rank 1 waits for tag 14", "New:  Rank 1 is computing",
		"Moved: rank 1", "was MPI_Recv  main.c:8", "- receives: from rank 3, tag 14", "made progress: ranks 2-3", "+ unexpected: from rank 1, tag 5", "Unchanged: rank 0")

	after.ID = "other"
	contains(t, render(t, diffFrom(a), diagnosed(after)), "two jobs, job and other", "Moved: rank 1")
}

// Whatever a snapshot holds, every format is written, with nothing in it that
// a terminal would obey.
func TestDamagedSnapshotsAreShownSafely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, other := diagnosed(synthetic.Damaged(t), synthetic.Damaged(t)), diagnosed(synthetic.Damaged(t))
		if rapid.Bool().Draw(t, "foreign diagnosis") {
			s.Verdict, s.Findings, s.Jobs[0].Waits = synthetic.Hostile, other.Findings, other.Jobs[0].Waits
		}
		for name, write := range map[string]func(io.Writer, *snapshot.Snapshot) error{
			"text": text(ui.Options{Width: 1}), "verbose": text(ui.Options{Verbose: true}), "diff": diffFrom(other), "html": htmlPage, "junit": ui.JUnit, "dot": ui.DOT,
		} {
			got := render(t, write, s)
			unsafe := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
			if i := strings.IndexFunc(got, unsafe); i >= 0 || !utf8.ValidString(got) {
				t.Fatalf("%s holds %.40q", name, got[max(i, 0):])
			}
			if markup := name == "html" || name == "junit"; markup && strings.Contains(got, "<img") {
				t.Fatalf("%s holds a tag from the job", name)
			}
		}
	})
}

func BenchmarkText(b *testing.B) {
	s := diagnosed(synthetic.Ring(49152))
	for b.Loop() {
		render(b, text(ui.Options{}), s)
	}
}
