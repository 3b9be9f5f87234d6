package causes

import (
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// inEveryMode get the same first finding with --trace and with --check as without.
var inEveryMode = in("rounds.c",
	fault{name: "wrong_tag", size: 2, verdict: deadlock, kind: snapshot.TagMismatch, ranks: "0-1", says: says("waits for tag 21 from rank 0, but rank 0 sent tag 20")},
	fault{name: "early_break", size: 4, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "2", says: says("Rank 2 alone is in MPI_Barrier", "are in audit")},
	fault{name: "receive_too_many", size: 3, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-2", says: says("Rank 0 waits for one message more")},
	fault{name: "own_root", size: 2, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0-1", says: says("rank 0 named root 0, but rank 1 named root 1")},
	fault{name: "dropped_send", size: 4, verdict: deadlock, kind: snapshot.Cycle, ranks: "2-3", says: says("Rank 3 waits for tag 0 from rank 2")},
)

var rounds = in("rounds.c",
	fault{name: "stale_stop", size: 3, verdict: deadlock, kind: snapshot.Cycle, ranks: "0-1", says: says("Rank 1 holds unread messages from rank 0", "earlier round")},
	fault{name: "too_large", size: 2, flag: plainRun, only: openMPI, verdict: crashed, kind: snapshot.Abort, ranks: "0-1",
		says: says("Rank 0 sent rank 1 12 bytes (tag 7, MPI_COMM_WORLD), but the receive has room for 8", "MPI_ERR_TRUNCATE")},
	fault{name: "one_ahead", size: 4, flag: "--trace", verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "1", says: says("Rank 1 is one collective ahead")},
	fault{name: "skipped_gather", size: 4, only: openMPI, verdict: deadlock, kind: snapshot.CollectiveMismatch, ranks: "0,2", says: says("for rank 2, which is past it")},
)

func TestMoreEvidenceGivesTheSameCause(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	each(t, 1, inEveryMode, func(t *testing.T, f fault, c mpitest.Config) {
		for _, f.flag = range []string{"", "--trace", "--check"} {
			f.check(t, c)
		}
	})
}

func TestRanksThatAreARoundApart(t *testing.T) {
	mpitest.NeedWatchpoints(t)
	each(t, 2, rounds, checkFault)
}

func TestTraceNamesTheSenderOfATruncatedMessageOnEveryEngine(t *testing.T) {
	f := rounds[slices.IndexFunc(rounds, func(f fault) bool { return f.name == "too_large" })]
	f.flag = "--trace"
	engines := append(mpitest.Configs(t, openMPI, "ucx"), mpitest.Config{Build: mpitest.NewBuild("mpich-system"), Engine: "shm"})
	mpitest.EachOf(t, 1, engines, func(t *testing.T, c mpitest.Config) {
		c.Need(t)
		f.check(t, c)
	})
}

func TestHealthyTwinsOfTheRounds(t *testing.T) {
	each(t, 1, slices.Concat(inEveryMode, rounds), func(t *testing.T, f fault, c mpitest.Config) { f.checkTwin(t, c) })
}

func TestSpawnedWorkersAreJoinedWithTheirParent(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := system(t)
	job := mpitest.Start(t, append(c.Env(), "OMPI_MCA_btl=self,tcp"), c.Command(1, fault{file: "pool.py"}.program(t, c)...)...)
	job.Await("ready", 1)
	var s *snapshot.Snapshot
	job.Until("a stall", func() bool { s = job.Dump(); return s.Verdict == stalled })
	// Which worker gets no task varies.
	f := fault{file: "pool.py", name: "idle_worker", size: 1, unmarked: true, verdict: stalled, kind: snapshot.Cycle,
		ranks: snapshot.NewRankSet(s.Findings[0].Ranks[0]).String(), says: says("2 jobs wait on each other", "wait for it in", "(pool.py:8)", "got none")}
	if !f.isFoundIn(t, s) || len(s.Findings) != 1 {
		t.Fatal(report(s))
	}
	f.record(t, s)
}
