package checked

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const resultsSource = "checked/results.c"

// mistake is a case of a program, and its report.
type mistake struct {
	name  string
	kind  snapshot.Kind
	ranks []int
	says  string
	// others are the markers of the lines that the evidence has beside the case's own.
	others []string
}

var (
	changedSend = mistake{"changed_send", snapshot.BufferInUse, []int{0}, "before the send had ended, in MPI_Wait", []string{"changed_send's wait"}}
	everyRank   = []int{0, 1, 2}
	mistakes    = []mistake{
		changedSend,
		{"changed_column", snapshot.BufferInUse, []int{0}, "changed the buffer of MPI_Isend", nil},
		{"changed_persistent", snapshot.BufferInUse, []int{0}, "in MPI_Test", nil},
		{"overlap", snapshot.BufferInUse, []int{1}, "by 4 bytes", []string{"overlap's first"}},
		{"crossing", snapshot.BufferInUse, []int{1}, "by 8 bytes", []string{"crossing's first"}},
		{"past_block", snapshot.BufferOverrun, []int{1}, "101 x MPI_DOUBLE (808 bytes), but its block of the heap has room for 100 of them", nil},
		{"gathered_past_block", snapshot.BufferOverrun, []int{0}, "3 x MPI_INT (12 bytes), but its block of the heap has room for 2", nil},
		{"freed_receive", snapshot.BufferInUse, []int{1}, "while that receive was active", []string{"freed_receive's free"}},
		{"sides", snapshot.TransferMismatch, []int{1}, "4 x MPI_INT64_T at the origin and 4 x MPI_DOUBLE at the target", nil},
		{"race", snapshot.WildcardRace, []int{0}, "got rank 1's message, but could have matched rank 2's", []string{"race's victim", "race's send"}},
		{"aliased", snapshot.InvalidArgument, everyRank, "share 4 bytes", nil},
		{"overlapping_entries", snapshot.InvalidArgument, []int{1}, "entries overlap, by 6 bytes", nil},
	}
	// A library may end the job at these.
	fatalMistakes = []mistake{
		{"damaged_heap", snapshot.BufferOverrun, []int{1}, "640 x MPI_DOUBLE (5,120 bytes), but its block of the heap has room for 600 of them", nil},
		{"truncated", snapshot.TypeMismatch, []int{0, 1}, "sent real64 with tag 11, but rank 1 received that as real32. So the message did not fit", []string{"truncated's send"}},
		{"outside_window", snapshot.BufferOverrun, []int{2}, "bytes 32 to 47 of rank 1, whose window has 40 bytes", nil},
		{"lock_in_fence", snapshot.WrongEpoch, []int{0}, "inside the epoch that MPI_Win_fence", []string{"lock_in_fence's fence"}},
	}
	alwaysCorrect = []string{"blocks", "no_race"}
)

func leak(handles string, ranks []int) mistake {
	return mistake{"leaked " + handles, snapshot.HandleLeak, ranks, "not freed 12 of the 12 " + handles, nil}
}

func namesOf(mistakes []mistake) (names []string) {
	for _, m := range mistakes {
		names = append(names, m.name)
	}
	return names
}

func checkResults(t *testing.T, c mpitest.Config, cases []string, settings ...string) (outcome, *snapshot.Snapshot) {
	t.Helper()
	program := c.Compile(t, resultsSource, "-O0")
	t.Chdir(t.TempDir())
	return loaded(t, check(t, c, c.Command(3, append([]string{program}, cases...)...), settings...))
}

func loaded(t *testing.T, o outcome) (outcome, *snapshot.Snapshot) {
	t.Helper()
	s, err := snapshot.Load(o.saved)
	if err != nil {
		t.Fatalf("%v, with exit code %d:\n%s", err, o.Code, o.Stderr)
	}
	return o, s
}

// wantReports checks that there is one finding for each mistake, and no other.
func (o outcome) wantReports(t *testing.T, source string, findings []snapshot.Finding, mistakes ...mistake) {
	t.Helper()
	if len(findings) != len(mistakes) {
		t.Errorf("there are %d reports for %d mistakes", len(findings), len(mistakes))
	}
	for _, m := range mistakes {
		if !slices.ContainsFunc(findings, func(f snapshot.Finding) bool {
			for _, marker := range append([]string{m.name}, m.others...) {
				line := mpitest.Line(t, source, " "+marker+".")
				if !slices.ContainsFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.File == filepath.Base(source) && e.Line == line }) {
					return false
				}
			}
			return f.Kind == m.kind && slices.Equal(f.Ranks, m.ranks) && strings.Contains(f.Summary, m.says)
		}) {
			t.Errorf("no report is %+v", m)
		}
	}
	if t.Failed() {
		t.Log(o.Stderr)
	}
}

func TestWrongResultsAreNamed(t *testing.T) {
	mpitest.EachOf(t, 2, configs(t), func(t *testing.T, c mpitest.Config) {
		o, s := checkResults(t, c, slices.Concat([]string{"first_race", "same_buffer", "freed_later", "leaks"}, alwaysCorrect, namesOf(mistakes)))
		if o.Code != 123 {
			t.Errorf("the exit code is %d", o.Code)
		}
		o.wantReports(t, resultsSource, s.Findings, mistakes...)
		o.wantReports(t, resultsSource, s.Warnings, leak("communicators", everyRank), leak("groups", everyRank), leak("datatypes", everyRank),
			leak("operators", everyRank), leak("persistent requests", everyRank),
			mistake{"same_buffer", snapshot.BufferInUse, []int{0}, "the very same buffer", nil},
			mistake{"freed_later", snapshot.BufferInUse, []int{1}, "while that receive was active", nil},
			mistake{"first_race", snapshot.WildcardRace, []int{0}, "unless the program chooses that rank by the status", nil})
	})
}

func TestRightResultsPass(t *testing.T) {
	mpitest.EachOf(t, 2, configs(t), func(t *testing.T, c mpitest.Config) {
		o, _ := checkResults(t, c, slices.Concat([]string{"correct", "changed_mapping", "leaks", "refused"}, alwaysCorrect, namesOf(mistakes), namesOf(fatalMistakes[1:])))
		o.wantSuccess(t)
	})
}

func TestLeaksAloneAreOnlyWarnings(t *testing.T) {
	mpitest.OnlyInFull(t)
	if o, s := checkResults(t, openMPIs(t)[0], []string{"leaks"}); o.Code != 0 || len(s.Findings) > 0 || len(s.Warnings) != 5 {
		t.Errorf("the exit code is %d:\n%s", o.Code, o.Stderr)
	}
}

func TestMistakeComesBeforeTheFailureThatItCauses(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		for _, m := range mpitest.Sample(t, 2, fatalMistakes) {
			t.Run(m.name, func(t *testing.T) {
				o, s := checkResults(t, c, []string{m.name})
				if o.Code == 0 || len(s.Findings) == 0 {
					t.Fatalf("the exit code is %d:\n%s", o.Code, o.Stderr)
				}
				// MPICH's launcher may kill the sender before its types have been read.
				killed := slices.ContainsFunc(s.Findings[0].Evidence, func(e snapshot.Evidence) bool { return strings.Contains(e.Text, "gone (SIGKILL)") })
				if m.name == "truncated" && killed && strings.HasPrefix(s.Jobs[0].MPI, "MPICH") {
					if !strings.Contains(s.Findings[0].Summary, "Rank 0 sent rank 1 a larger message") {
						t.Error(o.Stderr)
					}
					return
				}
				o.wantReports(t, resultsSource, s.Findings[:1], m)
			})
		}
	})
}

// The driver is a stand-in. A buffer that is not read cannot be seen to change.
func TestMappingsAreNotReadBesideAGPUDriver(t *testing.T) {
	mpitest.OnlyInFull(t)
	c, cases := openMPIs(t)[0], []string{"changed_mapping", "changed_send"}
	o, s := checkResults(t, c, cases)
	o.wantReports(t, resultsSource, s.Findings, changedSend, mistake{"changed_mapping", snapshot.BufferInUse, []int{0}, "changed the buffer", nil})

	driver := filepath.Join(t.TempDir(), "libcuda.so.1")
	mpitest.Must(t, os.Symlink(c.Compile(t, "checked/gpu_driver.c", "-shared", "-fPIC"), driver))
	o, s = checkResults(t, c, cases, "LD_PRELOAD="+driver)
	o.wantReports(t, resultsSource, s.Findings, changedSend)
}

// Its blocks are not known, and so are not checked.
func TestAnotherAllocatorKeepsItsCalls(t *testing.T) {
	mpitest.OnlyInFull(t)
	c, preload := openMPIs(t)[0], []string{"LD_PRELOAD=libjemalloc.so.2"}
	mpitest.NeedPreloads(t, preload)
	o, s := checkResults(t, c, []string{"blocks", "past_block", "changed_send"}, preload...)
	o.wantReports(t, resultsSource, s.Findings, changedSend)

	linked := c.Compile(t, resultsSource, "-O0", "-l:libjemalloc.so.2")
	o, s = loaded(t, check(t, c, c.Command(3, linked, "blocks", "past_block", "changed_send")))
	o.wantReports(t, resultsSource, s.Findings, changedSend)
}

func TestBlockResizedPastTheChecksIsNoOverrun(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPIs(t)[0]
	o, _ := checkResults(t, c, []string{"deep_binding"}, "DEEP_BINDING="+c.Compile(t, "checked/deep_binding.c", "-shared", "-fPIC"))
	o.wantSuccess(t)
}

func TestWrongResultsInFortran(t *testing.T) {
	mpitest.OnlyInFull(t)
	const source = "checked/results.f90"
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		program := c.Compile(t, source, "-O0")
		o, s := loaded(t, check(t, c, c.Command(2, program)))
		o.wantReports(t, source, s.Findings, changedSend, mistake{"past_block", snapshot.BufferOverrun, []int{1}, "room for 10 of them", nil})
		o.wantReports(t, source, s.Warnings, leak("datatypes", []int{0, 1}))
		check(t, c, c.Command(2, program, "correct")).wantSuccess(t)
	})
}
