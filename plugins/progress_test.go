package plugins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// eachStep runs steps.c, and calls check during each step.
func eachStep(t *testing.T, c mpitest.Config, steps []string, check func(step string, job *mpitest.Job)) {
	job := c.Start(t, 2, append([]string{c.Compile(t, "queues/steps.c")}, steps...)...)
	defer job.Kill()
	for i, step := range steps {
		mpitest.Must(t, os.WriteFile(filepath.Join(job.Cmd.Dir, "next"), make([]byte, i), 0o644))
		job.Await(fmt.Sprintf("step %d\n", i+1), 2)
		check(step, job)
	}
}

// detour is a set-up in which traffic bypasses the engine's usual counters.
type detour struct {
	build, engine string
	// busy are steps that never stand still.
	busy []string
	// hangs are the deadlocks. A short run takes the first.
	hangs []string
	// verdict is that of the deadlocks.
	verdict   snapshot.Verdict
	uncounted []string
}

var (
	pointToPoint = []string{"exchange", "probe", "allreduce"}
	oneSided     = []string{"fence", "lock"}
	allHangs     = []string{"ssend", "typo", "barrier"}
)

// A short run takes the first few.
var detours = []detour{
	{"openmpi-5", "ob1+ucc", []string{"allreduce"}, []string{"barrier", "ssend"}, snapshot.Deadlock, nil},
	{"openmpi-system", "ob1+collsm", []string{"allreduce"}, []string{"ssend"}, snapshot.Deadlock, []string{"sm"}},
	{"mpich-5", "shm+vcis", pointToPoint, allHangs, snapshot.Deadlock, nil},
	// The queues of several libfabric endpoints are not read, so there is no proof.
	{"mpich-5", "ofi+vcis", pointToPoint, []string{"ssend"}, snapshot.Stalled, nil},
	{"openmpi-5", "ob1", oneSided, []string{"barrier"}, snapshot.Deadlock, nil},

	{"openmpi-5", "ucx+ucc", []string{"allreduce"}, []string{"barrier", "ssend"}, snapshot.Deadlock, nil},
	{"openmpi-5", "ob1+collsm", []string{"allreduce"}, []string{"ssend"}, snapshot.Deadlock, []string{"sm"}},
	{"mpich-5", "ucx+vcis", pointToPoint, allHangs, snapshot.Deadlock, nil},
	{"openmpi-system", "ob1", oneSided, []string{"barrier"}, snapshot.Deadlock, nil},
	{"mpich-5", "shm", oneSided, []string{"ssend"}, snapshot.Deadlock, nil},
}

func TestBusyAndStuckJobsDifferOnEveryDetour(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	for _, d := range detours[:mpitest.Rounds(3, len(detours))] {
		c := mpitest.Config{Build: mpitest.NewBuild(d.build), Engine: d.engine}
		t.Run(c.String(), func(t *testing.T) {
			c.Need(t)
			steps := slices.Clone(d.busy)
			for _, hang := range d.hangs[:mpitest.Rounds(1, len(d.hangs))] {
				eachStep(t, c, append(steps, hang), func(step string, job *mpitest.Job) {
					if step == hang {
						d.checkHang(t, step, job)
					} else {
						checkBusy(t, step, job)
					}
				})
				steps = nil
			}
		})
	}
}

func checkBusy(t *testing.T, step string, job *mpitest.Job) {
	for range mpitest.Rounds(1, 4) {
		if s := job.Dump(); s.Verdict != snapshot.Running {
			t.Errorf("%s: a busy job is %s: %+v", step, s.Verdict, s.Findings)
		}
	}
}

func (d detour) checkHang(t *testing.T, step string, job *mpitest.Job) {
	s := job.Dump()
	if s.Verdict == snapshot.Running { // the ranks block just after they announce the step
		s = job.Dump()
	}
	if s.Verdict != d.verdict || len(s.Findings) == 0 {
		t.Errorf("%s: want %s with a finding; got %s with the doubts %+v and %+v", step, d.verdict, s.Verdict, s.Doubts, s.Findings)
	}
	for i, rank := range s.Jobs[0].Ranks {
		q := rank.Queues
		if !slices.Equal(rank.Uncounted, d.uncounted) {
			t.Errorf("rank %d: %q are uncounted, want %q", i, rank.Uncounted, d.uncounted)
		}
		if strings.HasPrefix(d.engine, "ofi") != q.HasGap(snapshot.GapHiddenMatching) {
			t.Errorf("rank %d has the gaps %v", i, q.Gaps)
		}
		if rank.Call.Name != "MPI_Ssend" || q.Coverage != snapshot.CoverageComplete {
			continue
		}
		if len(q.Sends) != 1 || q.Sends[0].Peer != 1-i || q.Sends[0].Tag != 3 {
			t.Errorf("rank %d has the sends %+v", i, q.Sends)
		}
	}
}

func TestPollingIsNoProgress(t *testing.T) {
	mpitest.EachOf(t, 2, everyEngine(t), func(t *testing.T, c mpitest.Config) {
		job := start(t, c, 3, "waits.c", "test", "iprobe", "recv")
		digests := func() (all []string) {
			for _, rank := range job.Dump("--once").Jobs[0].Ranks {
				all = append(all, rank.Progress)
			}
			return all
		}
		// The last messages of the set-up may still be under way.
		job.Until("the job to stand still", func() bool { return job.Dump().Verdict != snapshot.Running })
		first := digests()
		for range 5 {
			if now := digests(); !slices.Equal(now, first) || slices.Contains(now, "") {
				t.Fatalf("the digests went from %q to %q", first, now)
			}
		}
	})
}

func TestTrafficIsProgress(t *testing.T) {
	mpitest.EachOf(t, 2, everyEngine(t), func(t *testing.T, c mpitest.Config) {
		eachStep(t, c, []string{"pingpong", "probe", "strided"}, func(step string, job *mpitest.Job) {
			seen := []map[string]bool{{}, {}}
			job.Until("five digests for each rank in "+step, func() bool {
				for i, rank := range job.Dump("--once").Jobs[0].Ranks {
					if rank.Progress != "" {
						seen[i][rank.Progress] = true
					}
					for _, op := range slices.Concat(rank.Queues.Sends, rank.Queues.Receives, rank.Queues.Unexpected) {
						if (op.Bytes == -1 || op.Peer == snapshot.UnknownPeer) && rank.Queues.Coverage == snapshot.CoveragePartial {
							continue // only the receiver had the envelope
						}
						if op.Peer != 1-i || (op.Tag != 3 && op.Tag != snapshot.UnknownTag) || (op.Bytes != 4 && op.Bytes != 8<<20) {
							t.Errorf("%s: rank %d shows %+v", step, i, op)
						}
					}
				}
				return len(seen[0]) >= 5 && len(seen[1]) >= 5
			})
		})
	})
}
