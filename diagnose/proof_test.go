package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// gist writes a diagnosis like "deadlock: cycle 0-1; straggler 2".
func gist(s *snapshot.Snapshot) string {
	var findings []string
	for _, f := range s.Findings {
		findings = append(findings, strings.TrimSpace(fmt.Sprintf("%s %s", f.Kind, snapshot.NewRankSet(f.Ranks...))))
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %s", s.Verdict, strings.Join(findings, "; ")))
}

func diagnosed(jobs ...*synthetic.Job) *snapshot.Snapshot {
	earlier, latest := synthetic.Looks(jobs...)
	apply(earlier, latest)
	return latest
}

func expect(t *testing.T, s *snapshot.Snapshot, want string) {
	t.Helper()
	if got := gist(s); got != want {
		t.Fatalf("got %q, want %q\n%+v\ndoubts: %q", got, want, s.Findings, s.Doubts)
	}
}

// addThread gives rank 0 a thread with the given frames, innermost first.
func addThread(j *synthetic.Job, level snapshot.ThreadLevel, t snapshot.Thread, frames ...snapshot.Frame) {
	t.ID, t.Stack = 1, len(j.Stacks)
	j.Stacks = append(j.Stacks, snapshot.Stack{Frames: frames})
	j.Ranks[0].Threads, j.Ranks[0].ThreadLevel = append(j.Ranks[0].Threads, t), level
}

// interrupt puts a frame of the system's on top of rank 0's wait.
func interrupt(j *synthetic.Job, top snapshot.Frame) {
	top.Origin, j.Ranks[0].Threads[0].Stack = snapshot.OriginSystem, len(j.Stacks)
	j.Stacks = append(j.Stacks, snapshot.Stack{Frames: append([]snapshot.Frame{top}, j.Stacks[synthetic.WaitStack].Frames...)})
}

// Each case changes one thing about two ranks that receive from each other.
func TestWhatAProofNeeds(t *testing.T) {
	const proven, unproven = "deadlock: cycle 0-1", "stalled: cycle 0-1"
	program := snapshot.Frame{Function: "work", Origin: snapshot.OriginProgram}
	system := func(function, module string) snapshot.Frame {
		return snapshot.Frame{Function: function, Module: module, Origin: snapshot.OriginSystem}
	}
	running, asleep := snapshot.Thread{State: snapshot.StateRunning}, snapshot.Thread{State: snapshot.StateSleeping, Syscall: "futex"}
	spinning, parked := running, asleep
	spinning.Wait, parked.Wait = snapshot.WaitSpin, snapshot.WaitFutex
	for _, c := range []struct {
		name, want string
		// both changes the two looks; then changes rank 0 at the earlier one.
		both func(j *synthetic.Job, r *snapshot.Rank)
		then func(r *snapshot.Rank)
	}{
		{name: "nothing", want: proven},
		{name: "counters moved", want: "running:", then: func(r *snapshot.Rank) { r.Progress = "other" }},
		{name: "just arrived", want: "running:", then: func(r *snapshot.Rank) { r.Call, r.Threads[0].Call = nil, nil }},
		{name: "starved", want: unproven, then: func(r *snapshot.Rank) { r.Threads[0].CPUMicros = 1_999_000 }},
		{"yielding beside a process that spins", proven, yield(1000), func(r *snapshot.Rank) { r.Threads[0].CPUMicros, r.Threads[0].Turns = 1_999_000, 400 }},
		{"starved, yielding with few turns", unproven, yield(1000), func(r *snapshot.Rank) { r.Threads[0].CPUMicros, r.Threads[0].Turns = 1_999_000, 900 }},
		{"starved, yielding with turns not counted before", unproven, yield(1000), func(r *snapshot.Rank) { r.Threads[0].CPUMicros, r.Threads[0].Turns = 1_999_000, 0 }},
		{name: "was stopped", want: unproven, then: func(r *snapshot.Rank) { r.State = snapshot.StateStopped }},
		{name: "was not read", want: unproven, then: func(r *snapshot.Rank) { *r = snapshot.Rank{State: snapshot.StateUnreadable} }},
		{"no counters", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Progress = "" }, nil},
		{"partial queues", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Coverage = snapshot.CoveragePartial }, nil},
		{"unknown queues", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues = snapshot.UnknownQueues("why") }, nil},
		{"sends cut", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Cut = &snapshot.Cut{Sends: 9} }, nil},
		{"unexpected cut", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Cut = &snapshot.Cut{Unexpected: 9} }, nil},
		{"unexpected cut but summed up", proven, func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Queues.Cut = &snapshot.Cut{Unexpected: 9, UnexpectedBy: []snapshot.OpGroup{{CommID: synthetic.World, Tag: 5, Count: 9}}}
		}, nil},
		{"unknown call", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { j.Enter(0, "MPI_Frobnicate") }, nil},
		{"no world", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.World = nil }, nil},
		{"another rank in the world", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.World.Rank = 1 }, nil},
		{"a larger world", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.World.Size = 3 }, nil},
		{"digest lags", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.ProgressLags = true }, nil},
		{"digest lags, and stays", proven, func(_ *synthetic.Job, r *snapshot.Rank) { r.ProgressLags, r.LaterProgress = true, r.Progress }, nil},
		{"digest lags, and moves", "running:", func(_ *synthetic.Job, r *snapshot.Rank) { r.ProgressLags, r.LaterProgress = true, "1" }, nil},
		{"no stack", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Threads[0].Stack = -1 }, nil},
		{"in a signal handler", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { interrupt(j, snapshot.Frame{Signal: true}) }, nil},
		{"in unexplained code", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { interrupt(j, snapshot.Frame{Unexplained: true}) }, nil},
		{"passing through unexplained code", proven, func(j *synthetic.Job, _ *snapshot.Rank) { interrupt(j, snapshot.Frame{Unexplained: true}) },
			func(r *snapshot.Rank) { r.Threads[0].Stack = synthetic.WaitStack }},
		{"asleep in unexplained code", "stalled: straggler 0", func(j *synthetic.Job, r *snapshot.Rank) {
			interrupt(j, snapshot.Frame{Unexplained: true})
			r.Threads[0].State = snapshot.StateSleeping
		}, nil},
		{"finalizing", "deadlock: missing-participant 0", func(j *synthetic.Job, _ *snapshot.Rank) { j.Finalize(0) }, nil},
		{"finalizing before its callbacks", "stalled: missing-participant 0", func(j *synthetic.Job, r *snapshot.Rank) {
			j.Finalize(0)
			r.PastCallbacks = false
		}, nil},
		{"handler for an alarm", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Signals = &snapshot.Signals{Caught: "SIGINT SIGALRM"} }, nil},
		{"handler for a timer", unproven, func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Signals = &snapshot.Signals{Caught: "SIGINT", Timed: "SIGINT"}
		}, nil},
		{"handler for a child", unproven, func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Signals = &snapshot.Signals{Caught: "SIGCHLD", Children: 1}
		}, nil},
		{"handlers for outsiders", proven, func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Signals = &snapshot.Signals{Caught: "SIGINT SIGUSR1 SIGCHLD"}
		}, nil},
		{"handler that acts", unproven, func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Signals = &snapshot.Signals{Caught: "SIGINT SIGTERM", Acting: "SIGTERM"}
		}, nil},
		{"handler beside a thread on a semaphore", unproven, func(j *synthetic.Job, r *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, parked, system("sem_wait", "libc.so.6"), program)
			r.Signals, r.Threads[1].WakesAtSignal = &snapshot.Signals{Caught: "SIGHUP"}, true
		}, nil},
		{"thread on a semaphore, and no handler", proven, func(j *synthetic.Job, r *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, parked, system("sem_wait", "libc.so.6"), program)
			r.Threads[1].WakesAtSignal = true
		}, nil},
		{"hook in the progress loop", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Hook = "MPIX_Async_start" }, nil},
		{"time limit", unproven, func(j *synthetic.Job, r *snapshot.Rank) { r.Call.Name = "dist.recv" }, nil},
		{"time limit that ends the job", proven, func(j *synthetic.Job, r *snapshot.Rank) { r.Call.Name, r.Call.ExpiryIsFatal = "dist.recv", true }, nil},
		{"frozen", "stalled: straggler 0", func(_ *synthetic.Job, r *snapshot.Rank) { r.State, r.Frozen = snapshot.StateStopped, true }, nil},
		{"starved, and seemingly asleep", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Threads[0].State = snapshot.StateSleeping },
			func(r *snapshot.Rank) { r.Threads[0].CPUMicros = 2_000_000 }},
		{"after a failure", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			j.Failure = &snapshot.Failure{Kind: snapshot.Killed, Rank: -1, Outlived: true}
		}, nil},
		{name: "had a handler", want: unproven, then: func(r *snapshot.Rank) { r.Signals = &snapshot.Signals{Caught: "SIGALRM"} }},
		{"unknown peer", unproven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Receives[0].Peer = snapshot.UnknownPeer }, nil},
		{"polling", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { j.Enter(0, "MPI_Test").Exact = false }, nil},
		{"request not seen", unproven, func(j *synthetic.Job, r *snapshot.Rank) {
			j.Enter(0, "MPI_Wait").Exact, r.Queues.Receives[0].AwaitedBy = false, 0
		}, nil},
		{"stopped", "stalled: straggler 0", func(_ *synthetic.Job, r *snapshot.Rank) { r.State = snapshot.StateStopped }, nil},
		{"callback", "stalled: straggler 0", func(_ *synthetic.Job, r *snapshot.Rank) { r.Call.Callback = true }, nil},
		{"in I/O", "stalled: straggler 0", func(_ *synthetic.Job, r *snapshot.Rank) { r.Threads[0].State = snapshot.StateIO }, nil},
		{"not read", "stalled: unseen-peer 0", func(_ *synthetic.Job, r *snapshot.Rank) {
			*r = snapshot.Rank{Rank: r.Rank, State: snapshot.StateUnreadable}
		}, nil},
		{"exited", "deadlock: missing-participant 0", func(_ *synthetic.Job, r *snapshot.Rank) { *r = snapshot.Rank{State: snapshot.StateExited} }, nil},
		{"another job", "stalled: unseen-peer 0", func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Receives[0].PeerJob = "other" }, nil},
		{"wildcard", proven, func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Receives[0].Peer = snapshot.Any }, nil},
		{"wildcard with foreign members", "stalled: unseen-peer 0", func(j *synthetic.Job, r *snapshot.Rank) {
			r.Queues.Receives[0].Peer, j.Comms[0].Foreign = snapshot.Any, true
		}, nil},
		{"matched", "stalled: stalled-transfer 0-1", func(_ *synthetic.Job, r *snapshot.Rank) { r.Queues.Receives[0].Matched = true }, nil},
		{"matching send", "stalled: stalled-transfer 0-1", func(_ *synthetic.Job, r *snapshot.Rank) {
			r.Queues.Sends = []snapshot.Op{{CommID: synthetic.World, Peer: 1}}
		}, nil},
		{"send not yet arrived", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			j.Ssend(0, 1, 5)
			j.Ranks[1].Queues.Unexpected = []snapshot.Op{}
		}, nil},
		{"thread at work", "stalled: straggler 0", func(j *synthetic.Job, _ *snapshot.Rank) { addThread(j, snapshot.ThreadMultiple, running, program) }, nil},
		{"thread at work between sleeps", unproven, func(j *synthetic.Job, r *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, snapshot.Thread{State: snapshot.StateRunning, Sleeps: 50}, program)
		}, func(r *snapshot.Rank) { r.Threads[1].Sleeps, r.Threads[1].CPUMicros = 10, 1_900_000 }},
		{"thread at work that only the look has stopped", "stalled: straggler 0", func(j *synthetic.Job, r *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, snapshot.Thread{State: snapshot.StateRunning, Sleeps: 11}, program)
		}, func(r *snapshot.Rank) { r.Threads[1].Sleeps, r.Threads[1].CPUMicros = 10, 1_900_000 }},
		{"thread at work, level unknown", "stalled: straggler 0", func(j *synthetic.Job, _ *snapshot.Rank) { addThread(j, "", running, program) }, nil},
		{"thread at work, funneled", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { addThread(j, snapshot.ThreadFunneled, running, program) }, nil},
		{"thread on a condition with a time limit", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, asleep, system("pthread_cond_wait", "libc.so.6"), program)
		}, nil},
		{name: "thread missed", want: unproven, then: func(r *snapshot.Rank) { r.MissedThreads = 1 }},
		{"thread without a stack", unproven, func(j *synthetic.Job, _ *snapshot.Rank) { addThread(j, snapshot.ThreadMultiple, asleep) }, nil},
		{"library thread", proven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, asleep, system("epoll_wait", "libc.so.6"), snapshot.Frame{Module: "libpmix.so.2", Origin: snapshot.OriginMPI})
		}, nil},
		{"timer thread", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, asleep, system("sigtimedwait", "libc.so.6"))
		}, nil},
		{"task without a frame", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, asleep, system("fgets", "libc.so.6"), system("", "libgomp.so.1"))
		}, nil},
		{"GPU thread", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, asleep, system("poll", "libc.so.6"), system("", "libcuda.so.1"))
		}, nil},
		{"worker in a barrier", proven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, spinning, system("GOMP_barrier", "libgomp.so.1"), program)
		}, nil},
		{"worker between tasks", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, running, system("GOMP_barrier", "libgomp.so.1"), program)
		}, nil},
		{"worker outside any region", proven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, running, system("", "libgomp.so.1"))
		}, nil},
		{"thread that spins in the program", "stalled: straggler 0", func(j *synthetic.Job, _ *snapshot.Rank) { addThread(j, snapshot.ThreadMultiple, spinning, program) }, nil},
		{"thread that only a thread can wake", proven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadMultiple, parked, system("pthread_cond_wait", "libc.so.6"), program)
		}, nil},
		{"GPU thread after MPI_Init", unproven, func(j *synthetic.Job, _ *snapshot.Rank) {
			addThread(j, snapshot.ThreadSingle, asleep, system("poll", "libc.so.6"), system("", "libcuda.so.1"))
		}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := synthetic.Pairs(2)
			if c.both != nil {
				c.both(j, &j.Ranks[0])
			}
			earlier, latest := synthetic.Looks(j)
			if c.then != nil {
				c.then(&earlier.Jobs[0].Ranks[0])
			}
			apply(earlier, latest)
			expect(t, latest, c.want)
			if stalled := latest.Verdict == snapshot.Stalled; stalled != (len(latest.Doubts) > 0) {
				t.Errorf("%s with doubts %q", latest.Verdict, latest.Doubts)
			}
			if replayed := savedAndReplayed(t, latest); gist(replayed) != c.want || !slices.Equal(replayed.Doubts, latest.Doubts) {
				t.Errorf("replayed as %s, with doubts %q", gist(replayed), replayed.Doubts)
			}
			if settled := diagnose.Settled(earlier, latest); settled == strings.HasPrefix(c.name, "starved") {
				t.Errorf("Settled is %v", settled)
			}
		})
	}
}

func TestOneLookProvesNothing(t *testing.T) {
	_, s := synthetic.Looks(synthetic.Ring(3))
	apply(nil, s)
	expect(t, s, "stalled: cycle 0-2")
	diagnose.Apply(nil, s)
	expect(t, s, "stalled: cycle 0-2")
}

func TestRankCaughtBetweenPollsIsPolling(t *testing.T) {
	j := synthetic.Pairs(2)
	j.Enter(0, "MPI_Test").Exact = false
	earlier, latest := synthetic.Looks(j)
	r := &latest.Jobs[0].Ranks[0]
	r.Call, r.Threads[0].Call = nil, nil
	apply(earlier, latest)
	expect(t, latest, "stalled: cycle 0-1")
}

func TestRequestsOfWaitallMustBeKnownToNeedThemAll(t *testing.T) {
	for exact, want := range map[bool]string{true: "deadlock: cycle 0-1", false: "stalled: straggler 2"} {
		j := synthetic.NewJob(3)
		j.Enter(0, "MPI_Waitall").Exact = exact
		j.Post(0, 1, 0)
		j.Post(0, 2, 0)
		j.Recv(1, 0, 0)
		expect(t, diagnosed(j), want)
	}
}

// Rank 1 has left a reduction in which rank 0 still waits for rank 2's share.
func TestMemberThatLeftACollectiveIsNotAwaited(t *testing.T) {
	for name, change := range map[string]func(j *synthetic.Job){
		"in its operator": func(j *synthetic.Job) { j.Ranks[2].Call.Callback = true },
		"in the library":  func(j *synthetic.Job) { j.Ranks[2].Threads[0].Stack = synthetic.ComputeStack },
		"not read":        func(j *synthetic.Job) { j.Ranks[2] = snapshot.Rank{Rank: 2, State: snapshot.StateUnreadable} },
		"on a communicator of the library's": func(j *synthetic.Job) {
			j.Ranks[2].Call.CommID, j.Ranks[2].Call.Callback = "c9", true
		},
		"gone on between the looks": nil,
	} {
		t.Run(name, func(t *testing.T) {
			j := synthetic.NewJob(3)
			j.Collective(0, "MPI_Allreduce", 2)
			j.Recv(1, 0, 0)
			j.Enter(2, "MPI_Allreduce").CommID = synthetic.World
			if change != nil {
				change(j)
			}
			earlier, latest := synthetic.Looks(j)
			if r := &latest.Jobs[0].Ranks[2]; change == nil {
				r.Call, r.Threads[0].Call = nil, nil
			}
			apply(earlier, latest)
			if latest.Verdict == snapshot.Deadlock {
				t.Errorf("got %s", gist(latest))
			}
		})
	}
}

func TestCollectivesThatMoveNoCounterProveNothingOfEachOther(t *testing.T) {
	j := synthetic.NewJob(2)
	j.Enter(0, "MPI_Win_fence").CommID = synthetic.World
	j.Enter(1, "MPI_Barrier").CommID = synthetic.World
	expect(t, diagnosed(j), "stalled: collective-mismatch 0-1")
	j.Recv(1, 0, 0)
	expect(t, diagnosed(j), "deadlock: cycle 0-1")
	j.Enter(1, "MPI_Win_fence").CommID = synthetic.World
	expect(t, diagnosed(j), "stalled: stalled-transfer 0-1")
}

// Ranks 0 and 1 have posted receives from each other and from rank 2, and will send
// once they have heard from that.
func TestMembersOfOneCollectiveNeedOnlyAdvance(t *testing.T) {
	j := synthetic.NewJob(3)
	for rank := range 2 {
		j.Collective(rank, "MPI_Alltoallv", 1-rank)
		j.Collective(rank, "MPI_Alltoallv", 2)
	}
	expect(t, diagnosed(j), "stalled: straggler 2")
}

func TestMovingRanksDoNotHideACycle(t *testing.T) {
	j := synthetic.Pairs(4)
	j.Enter(0, "MPI_Test").Exact = false
	earlier, latest := synthetic.Looks(j)
	earlier.Jobs[0].Ranks[2].Progress = "other"
	apply(earlier, latest)
	expect(t, latest, "running:")
	if w := latest.Warnings; len(w) != 1 || w[0].Kind != snapshot.Cycle || !slices.Equal(w[0].Ranks, []int{0, 1}) || w[0].Proven {
		t.Errorf("want a warning of an unproven cycle of ranks 0 and 1; got %+v", w)
	}
}

func TestUnseenProgressIsNotBlamedOnTheNetwork(t *testing.T) {
	j := synthetic.NewJob(2)
	for rank := range j.Ranks {
		j.Enter(rank, "MPI_Allreduce").CommID = synthetic.World
		j.Ranks[rank].Uncounted = []string{"hcoll"}
	}
	f := diagnosed(j).Findings[0]
	mentions(t, f.Summary, "cannot see whether they make progress", "hcoll")
	if strings.Contains(f.Advice, "network") {
		t.Errorf("the advice is %q", f.Advice)
	}
}

func TestDisconnectWaitsForItsOwnMembers(t *testing.T) {
	j := synthetic.NewJob(2)
	j.Enter(0, "MPI_Comm_disconnect").CommID = synthetic.World
	expect(t, diagnosed(j), "stalled: straggler 1")
}

func TestSameProof(t *testing.T) {
	first := diagnosed(synthetic.TagTypo(4))
	if !diagnose.SameProof(first, diagnosed(synthetic.TagTypo(4))) {
		t.Error("the same deadlock was not confirmed")
	}
	moved := synthetic.TagTypo(4)
	moved.Ranks[2].Progress = "1"
	for name, j := range map[string]*synthetic.Job{"progress": moved, "other ranks": synthetic.Ring(4), "no deadlock": synthetic.NewJob(4)} {
		if diagnose.SameProof(first, diagnosed(j)) {
			t.Errorf("confirmed in spite of %s", name)
		}
	}
}

var largeJobs = map[string]func(int) *synthetic.Job{
	"ring": synthetic.Ring, "barrier": synthetic.TagTypo, "wildcards": synthetic.Wildcards, "pairs": synthetic.Pairs,
}

func TestLargeJobsGiveOneShortFinding(t *testing.T) {
	for name, build := range largeJobs {
		s := diagnosed(build(49152))
		if s.Verdict != snapshot.Deadlock || len(s.Findings) != 1 {
			t.Fatalf("%s: %s with %d findings", name, s.Verdict, len(s.Findings))
		}
		f := s.Findings[0]
		if len(f.Summary) > 160 || len(f.Evidence) > 3 || len(f.Ranks)+f.Waiting.Len() != 49152 {
			t.Errorf("%s: %q with %d rows, %d ranks and %d waiting", name, f.Summary, len(f.Evidence), len(f.Ranks), f.Waiting.Len())
		}
		if name == "ring" && (!slices.Equal(f.Cycle, f.Ranks) || !strings.Contains(f.Evidence[0].Text, "dest=r+1")) {
			t.Errorf("ring: cycle of %d, evidence %q", len(f.Cycle), f.Evidence[0].Text)
		}
	}
}

func BenchmarkApply(b *testing.B) {
	for _, size := range []int{49152, 500000} {
		for name, build := range largeJobs {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				earlier, latest := synthetic.Looks(build(size))
				classes.Hold(&earlier.Jobs[0]) // as a look delivers them
				classes.Hold(&latest.Jobs[0])
				for b.Loop() {
					diagnose.Apply(earlier, latest)
				}
			})
		}
	}
}

func TestWhatCannotBeCheckedIsStatedWithItsTime(t *testing.T) {
	j := synthetic.Pairs(2)
	if s := diagnosed(j); len(s.Assumptions) > 0 || diagnose.HoldTime(s) != 3*time.Second {
		t.Errorf("in shared memory, the proof assumes %q for %v", s.Assumptions, diagnose.HoldTime(s))
	}
	j.Ranks[0].RDMA = true
	s := diagnosed(j)
	expect(t, s, "deadlock: cycle 0-1")
	if len(s.Assumptions) != 1 || !strings.Contains(s.Assumptions[0], "RDMA") || diagnose.HoldTime(s) != time.Minute {
		t.Errorf("over RDMA, the proof assumes %q for %v", s.Assumptions, diagnose.HoldTime(s))
	}
}

// yield makes a rank one that gives up its core whenever it is idle, and has had so many turns.
func yield(turns int64) func(*synthetic.Job, *snapshot.Rank) {
	return func(_ *synthetic.Job, r *snapshot.Rank) {
		r.Threads[0].Wait, r.Threads[0].Turns = snapshot.WaitSpin, turns
	}
}
