package corpus

import (
	"slices"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// diagnosis dumps a faulty job once its ranks have reached the fault, and
// checks the verdict and the first finding. A job that is still on its way
// there is dumped again; a deadlock has to be right the first time.
func (p program) diagnosis(t *testing.T, job *mpitest.Job) *snapshot.Snapshot {
	t.Helper()
	line := p.line(t)
	for pause := 100 * time.Millisecond; ; pause *= 3 {
		time.Sleep(pause)
		s := job.Dump()
		if p.verdict == snapshot.Deadlock && p.kind != snapshot.StuckInInit && uncounted(s) {
			p.verdict = snapshot.Stalled
		}
		if s.Verdict == p.verdict && len(s.Findings) > 0 {
			f := s.Findings[0]
			atLine := func(e snapshot.Evidence) bool { return e.File == p.file && e.Line == line }
			if f.Kind == p.kind && slices.Equal(f.Ranks, p.ranks) && slices.ContainsFunc(f.Evidence, atLine) {
				t.Log(f.Summary)
				return s
			}
		}
		if s.Verdict == snapshot.Deadlock || pause > 2*time.Second {
			t.Fatalf("want %s, %s of ranks %v at %s:%d; got\n%s", p.verdict, p.kind, p.ranks, p.file, line, report(s))
		}
		t.Logf("dumping again after %s", s.Verdict)
	}
}

// uncounted reports whether the job's traffic passes no counter, as in MPICH's
// shared memory on a machine that allows no watchpoints. There is then no proof,
// nor any telling a slow rank from a stuck one.
func uncounted(s *snapshot.Snapshot) bool {
	return !mpitest.InCI() && !mpitest.HasWatchpoints() && slices.ContainsFunc(s.Jobs[0].Ranks, func(r snapshot.Rank) bool { return r.ProgressWraps })
}

func TestFaulty(t *testing.T) {
	eachProgram(t, allConfigs(t), 5, func(t *testing.T, p program, c mpitest.Config) {
		s := p.diagnosis(t, p.start(t, c))
		record(t, "faults", p.file, c, s)
		if len(s.Findings) > 1 && s.Findings[1].Kind != snapshot.Straggler && !uncounted(s) {
			t.Errorf("one fault gave several findings:\n%s", report(s))
		}
	})
}

func TestFaultyOnLibfabric(t *testing.T) {
	mpitest.EachOf(t, 1, onFabric(t), func(t *testing.T, c mpitest.Config) {
		mpitest.Exclusive(t)
		for _, file := range []string{"probe_tag.c", "ssend_ring.c"}[:mpitest.Rounds(1, 2)] {
			t.Run(file, func(t *testing.T) {
				p := load(t, file)
				p.diagnosis(t, p.start(t, c))
			})
		}
	})
}

func TestRings(t *testing.T) {
	for _, ring := range []struct {
		name, file, flag, call string
		bytes                  int64
	}{
		{"ssend_1", "ssend_ring.c", "-DCOUNT=1", "MPI_Ssend", 4},
		{"ssend_10000", "ssend_ring.c", "-DCOUNT=10000", "MPI_Ssend", 40000},
		{"send_1MiB", "send_ring.c", "-O2", "MPI_Send", 1 << 20},
	} {
		t.Run(ring.name, func(t *testing.T) {
			mpitest.EachOf(t, 1, openMPI(t), func(t *testing.T, c mpitest.Config) {
				p := load(t, ring.file)
				p.flags = append(p.flags, ring.flag)
				s := p.diagnosis(t, p.start(t, c))
				if f := s.Findings[0]; !slices.Equal(f.Cycle, []int{0, 1, 2, 3}) || !f.Proven || len(s.Findings) != 1 {
					t.Errorf("want one proven cycle 0, 1, 2, 3; got %+v", s.Findings)
				}
				for i, r := range s.Jobs[0].Ranks {
					if r.Call.Name != ring.call || r.Call.File != ring.file || r.Call.Line != p.line(t) {
						t.Errorf("rank %d is in %+v", i, r.Call)
					}
					only := func(ops []snapshot.Op, peer int) bool {
						return len(ops) == 1 && ops[0].Peer == peer%ranks && ops[0].Tag == 7 && ops[0].Bytes == ring.bytes && ops[0].Comm == "MPI_COMM_WORLD"
					}
					q := r.Queues
					if !only(q.Sends, i+1) || !only(q.Unexpected, i+ranks-1) || q.Receives == nil || len(q.Receives) > 0 || q.Engine != c.Engine {
						t.Errorf("rank %d has queues %+v", i, q)
					}
				}
			})
		})
	}
}

func TestOneLookProvesNothing(t *testing.T) {
	p := load(t, "tag_typo.c")
	job := p.start(t, openMPI(t)[0])
	p.diagnosis(t, job)
	s := job.Dump("--once")
	if s.Verdict != snapshot.Stalled || len(s.Findings) != 1 || s.Findings[0].Kind != p.kind || s.Findings[0].Proven || len(s.Doubts) == 0 {
		t.Errorf("want a stall with an unproven %s and a doubt; got\n%s", p.kind, report(s))
	}
}

func TestWarnings(t *testing.T) {
	mpitest.EachOf(t, 1, openMPI(t), func(t *testing.T, c mpitest.Config) {
		job := load(t, "wasteful.c").start(t, c)
		job.Await("flooded", ranks)
		s := job.Dump()
		for kind, want := range map[snapshot.Kind][]int{snapshot.UnexpectedFlood: {0}, snapshot.CommLeak: {0, 1, 2, 3}, snapshot.SetupDiffers: {3}} {
			if !slices.ContainsFunc(s.Warnings, func(f snapshot.Finding) bool { return f.Kind == kind && slices.Equal(f.Ranks, want) }) {
				t.Errorf("want %s of ranks %v", kind, want)
			}
		}
		if t.Failed() || s.Verdict != snapshot.Running || len(s.Warnings) != 3 {
			t.Errorf("want running, with three warnings; got\n%s", report(s))
		}
		finish(t, job)
	})
}
