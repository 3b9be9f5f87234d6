package plugins_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const traced = "queues/traced.c"

// unreadable returns an MPI whose own structures pdbg cannot read: MPICH's ch3.
func unreadable(t *testing.T) []mpitest.Config {
	b := mpitest.NewBuild("mpich-3.4")
	if b.LeftOut() || (!b.Installed() && !mpitest.InCI()) {
		return nil
	}
	b.Need(t)
	return []mpitest.Config{{Build: b, Engine: "shm"}}
}

// oneOfEach returns each build with the engine that it uses within a node.
func oneOfEach(t *testing.T) []mpitest.Config {
	useCompilers(t)
	return slices.Concat(eachBuild(t), unreadable(t))
}

// fewer returns an Open MPI, an MPICH and the MPI that cannot be read.
func fewer(t *testing.T) []mpitest.Config {
	return slices.CompactFunc(oneOfEach(t), func(c, d mpitest.Config) bool { return c.Family == d.Family && !isCH3(c) && !isCH3(d) })
}

func isCH3(c mpitest.Config) bool { return c.Name == "mpich-3.4" }

func startCase(t *testing.T, c mpitest.Config, name string) *mpitest.Job {
	t.Helper()
	job := startTraced(t, c.Env(), c.Command(2, c.Compile(t, traced), name))
	job.Await("ready", 2)
	return job
}

// pending writes each of a rank's sends and receives, with whether it has its line and its age.
func pending(t *testing.T, program string, rank *snapshot.Rank) (lines []string) {
	for _, op := range slices.Concat(rank.Queues.Sends, rank.Queues.Receives) {
		line := fmt.Sprintf("tag %d: %d %s, peer %d on %s", op.Tag, op.Count, op.Datatype, op.Peer, op.Comm)
		if op.Partitions > 0 {
			line += fmt.Sprintf(", %d of %d", op.Ready, op.Partitions)
		}
		if op.Line == 0 || op.Line != mpitest.Line(t, program, "tag "+strconv.Itoa(op.Tag)+".") || op.AgeMillis <= 0 {
			line += fmt.Sprintf(", misplaced at line %d and age %d", op.Line, op.AgeMillis)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func differ(what string, got, want []string) []string {
	if slices.Equal(got, want) {
		return nil
	}
	return []string{fmt.Sprintf("%s:\n\t%s\nwant:\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))}
}

func finished(rank *snapshot.Rank) (lines []string) {
	for _, e := range rank.Queues.Trace.Finished {
		line := fmt.Sprintf("%s %d on %s", e.Call, e.Number, e.Comm)
		for _, op := range []*snapshot.Op{e.Send, e.Receive} {
			if op != nil {
				line = fmt.Sprintf("%s peer %d tag %d on %s", e.Call, op.Peer, op.Tag, op.Comm)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTraceKeepsWhatEnginesDoNot(t *testing.T) {
	mpitest.EachOf(t, 2, oneOfEach(t), func(t *testing.T, c mpitest.Config) {
		job := startCase(t, c, "details")
		want := []string{
			"tag 10: 2 vector, peer 0 on reversed", "tag 11: 3 halo, peer 0 on MPI_COMM_WORLD", "tag 12: 1 MPI_INT, peer 0 on MPI_COMM_WORLD",
			"tag 13: 1048576 MPI_CHAR, peer 0 on MPI_COMM_WORLD", "tag 14: 1048576 MPI_CHAR, peer 0 on MPI_COMM_WORLD",
			"tag 15: 1048576 MPI_CHAR, peer 0 on MPI_COMM_WORLD",
		}
		if isCH3(c) {
			want = slices.Delete(want, 3, 4) // nothing tells when a buffered send is over
		}
		first := settled(t, job, func(seen *snapshot.Job) []string { return differ("pending", pending(t, traced, &seen.Ranks[1]), want) })
		for _, fault := range differ("finished", finished(&first.Ranks[1]), []string{
			"MPI_Comm_split 1 on MPI_COMM_WORLD", "MPI_Allreduce 2 on MPI_COMM_WORLD",
			"MPI_Sendrecv_replace peer 0 tag 1 on MPI_COMM_WORLD", "MPI_Sendrecv_replace peer 0 tag 1 on MPI_COMM_WORLD",
			"MPI_Mprobe peer -1 tag -1 on reversed", "MPI_Mrecv peer 0 tag 2 on reversed", "MPI_Isend peer 0 tag 2 on reversed",
			"MPI_Bsend peer 0 tag 13 on MPI_COMM_WORLD",
		}) {
			t.Error(fault)
		}
		if got := first.Ranks[1].Queues.Trace.Finished[5].Line; got != mpitest.Line(t, traced, "tag 2.") {
			t.Errorf("MPI_Mrecv is at line %d", got)
		}
		settled(t, job, func(seen *snapshot.Job) (faults []string) {
			q := &seen.Ranks[0].Queues
			for _, op := range slices.Concat(q.Sends, q.Receives) {
				if given := op.Tag == 10 || op.Tag == 11; given != (op.AwaitedBy != 0) {
					faults = append(faults, fmt.Sprintf("MPI_Waitany is wrong about %+v", op))
				}
			}
			if was, is := first.Ranks[1].Queues.Receives[0], seen.Ranks[1].Queues.Receives[0]; is.AgeMillis <= was.AgeMillis {
				faults = append(faults, fmt.Sprintf("the age went from %d to %d", was.AgeMillis, is.AgeMillis))
			}
			return faults
		})
	})
}

// TestTraceKeepsRepeatedSends is about the quick way through MPI_Send.
func TestTraceKeepsRepeatedSends(t *testing.T) {
	mpitest.EachOf(t, 1, fewer(t), func(t *testing.T, c mpitest.Config) {
		job := startCase(t, c, "repeated")
		settled(t, job, func(seen *snapshot.Job) []string {
			rank := &seen.Ranks[1]
			sends := slices.DeleteFunc(finished(rank), func(line string) bool { return !strings.HasPrefix(line, "MPI_Send") })
			if slices.ContainsFunc(rank.Queues.Trace.Finished, func(e snapshot.Event) bool { return e.AgeMillis <= 0 }) {
				sends = append(sends, "a call with no age")
			}
			return differ("sends", append(sends, pending(t, traced, rank)...), []string{
				"MPI_Send peer 0 tag 40 on MPI_COMM_WORLD", "MPI_Send peer 0 tag 41 on reversed", "MPI_Send peer 0 tag 42 on MPI_COMM_WORLD",
				"tag 43: 1048576 MPI_CHAR, peer 0 on reversed",
			})
		})
		job.Kill()
		settled(t, startCase(t, c, "flood"), func(seen *snapshot.Job) []string {
			return differ("pending", pending(t, traced, &seen.Ranks[1]), []string{
				fmt.Sprint("tag 44: 8 MPI_CHAR, peer 0 on MPI_COMM_WORLD, misplaced at line ", mpitest.Line(t, traced, "tag 44."), " and age 0"),
			})
		})
	})
}

func TestTraceCoversMPI4(t *testing.T) {
	configs := slices.DeleteFunc(oneOfEach(t), func(c mpitest.Config) bool {
		return isCH3(c) || (c.Family == mpitest.OpenMPI && !strings.HasPrefix(c.Name, "openmpi-5"))
	})
	mpitest.EachOf(t, 1, configs, func(t *testing.T, c mpitest.Config) {
		t.Run("exchange", func(t *testing.T) {
			want := []string{"tag 20: 1048576 MPI_CHAR, peer 1 on MPI_COMM_WORLD", "tag 21: 2 MPI_INT, peer 1 on MPI_COMM_WORLD"}
			if c.Family == mpitest.MPICH {
				want = append(want, "tag 22: 3000000000 MPI_BYTE, peer 1 on MPI_COMM_WORLD")
			}
			settled(t, startCase(t, c, "exchange"), func(seen *snapshot.Job) []string { return differ("pending", pending(t, traced, &seen.Ranks[0]), want) })
		})
		t.Run("partitions", func(t *testing.T) {
			job := startCase(t, c, "partitions")
			settled(t, job, func(seen *snapshot.Job) []string {
				return differ("pending", slices.Concat(pending(t, traced, &seen.Ranks[0]), pending(t, traced, &seen.Ranks[1])),
					[]string{"tag 30: 8 MPI_INT, peer 1 on MPI_COMM_WORLD, 3 of 4", "tag 30: 8 MPI_INT, peer 0 on MPI_COMM_WORLD, 0 of 4"})
			})
			if s := diagnosed(job); s.Verdict != snapshot.Stalled || !strings.Contains(s.Findings[0].Summary, "only 3 of 4 partitions ready") {
				t.Errorf("%s: %+v", s.Verdict, s.Findings)
			}
		})
	})
}

// diagnosed dumps a job until it has a finding.
func diagnosed(job *mpitest.Job) (s *snapshot.Snapshot) {
	job.Until("a finding", func() bool { s = job.Dump(); return len(s.Findings) > 0 })
	return s
}

func TestTraceNamesCollectivesThatNeverMeet(t *testing.T) {
	mpitest.EachOf(t, 1, fewer(t), func(t *testing.T, c mpitest.Config) {
		for _, want := range []struct {
			name    string
			kind    snapshot.Kind
			summary string
		}{
			{"roots", snapshot.CollectiveMismatch, "In MPI_Bcast, collective 2 on reversed, rank 0 named root 1, but rank 1 named root 0."},
			{"skipped", snapshot.CollectiveMismatch, "In collective 2 on MPI_COMM_WORLD, rank 0 called MPI_Bcast, but rank 1 called MPI_Barrier."},
			{"background", snapshot.Cycle, "Rank 1 waits for tag 1 from rank 0, but rank 0 is in MPI_Iallreduce, with no such send."},
		} {
			t.Run(want.name, func(t *testing.T) {
				s := diagnosed(startCase(t, c, want.name))
				if f := s.Findings[0]; len(s.Findings) != 1 || len(s.Warnings) > 0 || f.Kind != want.kind || f.Summary != want.summary {
					t.Errorf("findings %+v and warnings %+v", s.Findings, s.Warnings)
				}
				// Counts alone prove nothing when every member has started the same call.
				if proven := s.Verdict == snapshot.Deadlock; proven == (isCH3(c) && want.name == "roots") {
					t.Errorf("the verdict is %s: %q", s.Verdict, s.Doubts)
				}
				if call := s.Jobs[0].Ranks[0].Call; want.name == "roots" && (call.Number != 2 || call.Root == nil || *call.Root != 1) {
					t.Errorf("rank 0 is in %+v", call)
				}
			})
		}
	})
}

func TestTraceListsOpenEpochs(t *testing.T) {
	mpitest.EachOf(t, 1, fewer(t), func(t *testing.T, c mpitest.Config) {
		settled(t, startCase(t, c, "epochs"), func(seen *snapshot.Job) []string {
			var got []string
			theirs := seen.Ranks[1].Queues.Trace.Epochs
			for i, e := range seen.Ranks[0].Queues.Trace.Epochs {
				got = append(got, fmt.Sprint(e.Call, " ", e.Window, " [", e.Peers, "] ", e.Exclusive, e.Opening, e.Number))
				if e.Line != mpitest.Line(t, traced, "/* "+e.Window) || i >= len(theirs) || theirs[i].WindowID != e.WindowID || theirs[0].WindowID == theirs[len(theirs)-1].WindowID {
					got = append(got, fmt.Sprintf("%+v beside %+v", e, theirs))
				}
			}
			return differ("epochs", got, []string{"MPI_Win_fence fenced [] false false 2", "MPI_Win_lock locked [1] true false 0", "MPI_Win_post posted [1] false false 0"})
		})
	})
}

// runToEnd runs a program under `pdbg run --trace`, and returns its snapshot.
func runToEnd(t *testing.T, c mpitest.Config, ranks int, program ...string) (*mpitest.Job, *snapshot.Snapshot) {
	t.Helper()
	job := mpitest.Start(t, c.Env(), slices.Concat([]string{mpitest.Binary(t), "run", "--trace", "-o", "end.json", "--"}, c.Command(ranks, program...))...)
	job.Wait()
	s, err := snapshot.Load(filepath.Join(job.Cmd.Dir, "end.json"))
	if err != nil {
		t.Fatalf("%v\n%s", err, &job.Stderr)
	}
	return job, s
}

func TestRunListsMessagesNeverReceived(t *testing.T) {
	mpitest.EachOf(t, 1, fewer(t), func(t *testing.T, c mpitest.Config) {
		program := c.Compile(t, traced)
		job, s := runToEnd(t, c, 2, program, "left-over")
		if job.Wait() != 0 || s.Verdict != snapshot.Finished || len(s.Warnings) != 1 || s.Warnings[0].Kind != snapshot.NeverReceived {
			t.Fatalf("status %d, %s, warnings %+v\n%s", job.Wait(), s.Verdict, s.Warnings, &job.Stderr)
		}
		var got []string
		for _, rank := range s.Jobs[0].Ranks {
			for _, left := range rank.Queues.Trace.Unreceived {
				got = append(got, fmt.Sprint(left.Messages, " to ", left.Peer, " tag ", left.Tag, " on ", left.Comm, " at ", left.Line))
			}
		}
		for _, fault := range differ("left over", got, []string{
			fmt.Sprint("2 to 1 tag 7 on MPI_COMM_WORLD at ", mpitest.Line(t, traced, "left on the world")),
			fmt.Sprint("1 to 0 tag 8 on reversed at ", mpitest.Line(t, traced, "left on another")),
		}) {
			t.Error(fault)
		}
		if !strings.Contains(job.Stderr.String(), "2 messages to rank 1, tag 7, 8 bytes") {
			t.Errorf("standard error lacks them: %s", &job.Stderr)
		}

		// These two use more envelopes than are kept.
		job, s = runToEnd(t, c, 2, program, "balanced")
		if job.Wait() != 0 || len(s.Warnings)+len(s.Jobs[0].Notes) > 0 {
			t.Errorf("with nothing left over the status is %d: %s", job.Wait(), &job.Stderr)
		}
		job, s = runToEnd(t, c, 2, program, "left-among-many")
		if len(s.Jobs[0].Notes) != 1 || !strings.HasPrefix(s.Jobs[0].Notes[0], "3 of the messages") {
			t.Errorf("among many envelopes: %s", &job.Stderr)
		}
	})
}

func TestTraceFollowsThreads(t *testing.T) {
	const program = "queues/threads.c"
	mpitest.EachOf(t, 1, fewer(t), func(t *testing.T, c mpitest.Config) {
		exe := c.Compile(t, program, "-ldl", "-pthread")
		job, s := runToEnd(t, c, 1, exe, "end")
		if job.Wait() != 0 || job.Stdout.String() != "ready after 0 allocations\n" || len(s.Warnings)+len(s.Jobs[0].Notes) > 0 {
			t.Errorf("status %d: %s%s", job.Wait(), &job.Stdout, &job.Stderr)
		}
		job = startTraced(t, c.Env(), c.Command(1, exe))
		job.Await("ready", 1)
		settled(t, job, func(seen *snapshot.Job) []string {
			var got []string
			waiters := map[int]bool{}
			for _, op := range slices.Concat(seen.Ranks[0].Queues.Sends, seen.Ranks[0].Queues.Receives) {
				got, waiters[op.AwaitedBy] = append(got, fmt.Sprint(op.Tag, op.Line, op.AwaitedBy != 0)), true
			}
			slices.Sort(got)
			posted, blocking := mpitest.Line(t, program, "/* pending"), mpitest.Line(t, program, "/* blocking")
			return differ("pending", append(got, fmt.Sprint(len(waiters)-1, " threads")), []string{
				fmt.Sprint(10, posted, false), fmt.Sprint(11, posted, false), fmt.Sprint(12, posted, false),
				fmt.Sprint(20, blocking, true), fmt.Sprint(21, blocking, true), fmt.Sprint(22, blocking, true), "3 threads",
			})
		})
	})
}

func TestTraceAloneKnowsTheCommunicators(t *testing.T) {
	useCompilers(t)
	mpitest.Need(t, len(unreadable(t)) > 0, "MPICH 3.4")
	mpitest.Each(t, unreadable(t), func(t *testing.T, c mpitest.Config) {
		job := startTraced(t, append(c.Env(), "RANDOM_MODEST=1"), c.Command(randomRanks, c.Compile(t, "queues/random.c"), "5", randomOperations))
		job.Await("ready", randomRanks)
		checkComms(t, settled(t, job, func(seen *snapshot.Job) (faults []string) {
			for i := range seen.Ranks {
				faults = append(faults, tracedFaults(&seen.Ranks[i], readRecord(t, job, i))...)
				if q := seen.Ranks[i].Queues; q.Engine != "trace" || q.Unexpected != nil || q.Coverage != snapshot.CoveragePartial {
					faults = append(faults, fmt.Sprintf("rank %d claims %s from %s, with unexpected %v", i, q.Coverage, q.Engine, q.Unexpected))
				}
			}
			return faults
		}))
	})
}
