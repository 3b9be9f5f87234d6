// Package synthetic builds snapshots for unit tests and benchmarks: states that
// a real job shows too briefly to catch, and sizes that no test machine runs.
package synthetic

import (
	"slices"
	"strconv"
	"time"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// World is the id of MPI_COMM_WORLD.
const World = "c0"

// Indexes into every job's Stacks.
const (
	ComputeStack = iota
	WaitStack
)

// Job is a job under construction. Its ranks compute until told otherwise.
type Job struct{ snapshot.Job }

// NewJob returns a job of the given size, with all queues read and empty.
func NewJob(size int) *Job {
	all := snapshot.RankRange(0, size)
	main := snapshot.Frame{Function: "main", File: "/src/main.c", Line: 99, Origin: snapshot.OriginProgram}
	j := &Job{snapshot.Job{
		ID: "job", Size: size, MPI: "Open MPI 5.0.11", Source: snapshot.SourcePMIx, Ranks: make([]snapshot.Rank, size),
		Comms: []snapshot.Comm{{ID: World, Name: "MPI_COMM_WORLD", Members: all}},
		Stacks: []snapshot.Stack{
			ComputeStack: {Ranks: all, Frames: []snapshot.Frame{{Function: "solve", File: "/src/main.c", Line: 50, Origin: snapshot.OriginProgram}, main}},
			WaitStack:    {Ranks: all, Frames: []snapshot.Frame{{Function: "opal_progress", Origin: snapshot.OriginMPI}, main}},
		},
	}}
	for i := range j.Ranks {
		j.Ranks[i] = snapshot.Rank{
			Rank: i, Host: "n1", PID: 1000 + i, State: snapshot.StateRunning, Phase: snapshot.PhaseInitialized,
			ThreadLevel: snapshot.ThreadSingle, Progress: "0", World: &snapshot.World{Rank: i, Size: size},
			Threads: []snapshot.Thread{{ID: 1000 + i, State: snapshot.StateRunning}},
			Queues: snapshot.Queues{
				Engine: "ucx", Coverage: snapshot.CoverageComplete,
				Sends: []snapshot.Op{}, Receives: []snapshot.Op{}, Unexpected: []snapshot.Op{},
			},
		}
	}
	return j
}

// Enter puts a rank's main thread inside an MPI function.
func (j *Job) Enter(rank int, name string) *snapshot.Call {
	r := &j.Ranks[rank]
	r.Call = &snapshot.Call{Name: name, File: "main.c", Line: len(name), Function: "main", Exact: true}
	r.Threads[0].Call, r.Threads[0].Stack = r.Call, WaitStack
	return r.Call
}

func (j *Job) op(rank, peer, tag int) snapshot.Op {
	return snapshot.Op{Comm: "MPI_COMM_WORLD", CommID: World, Peer: peer, Tag: tag, Bytes: 8, AwaitedBy: j.Ranks[rank].PID}
}

// Post adds a receive that the rank's call waits on.
func (j *Job) Post(rank, from, tag int) *snapshot.Op {
	q := &j.Ranks[rank].Queues
	q.Receives = append(q.Receives, j.op(rank, from, tag))
	return &q.Receives[len(q.Receives)-1]
}

// Arrive adds an unexpected message.
func (j *Job) Arrive(rank, from, tag int) *snapshot.Op {
	q, op := &j.Ranks[rank].Queues, j.op(rank, from, tag)
	op.AwaitedBy = 0
	q.Unexpected = append(q.Unexpected, op)
	return &q.Unexpected[len(q.Unexpected)-1]
}

// Recv blocks a rank in MPI_Recv.
func (j *Job) Recv(rank, from, tag int) *snapshot.Op {
	j.Enter(rank, "MPI_Recv")
	return j.Post(rank, from, tag)
}

// Ssend blocks a rank in MPI_Ssend, with the message at its receiver.
func (j *Job) Ssend(rank, to, tag int) *snapshot.Op {
	j.Enter(rank, "MPI_Ssend")
	j.Arrive(to, rank, tag)
	q, op := &j.Ranks[rank].Queues, j.op(rank, to, tag)
	op.Mode = snapshot.ModeSynchronous
	q.Sends = append(q.Sends, op)
	return &q.Sends[len(q.Sends)-1]
}

// Collective blocks a rank in a collective on the world, where the library
// waits for a message from the given rank.
func (j *Job) Collective(rank int, name string, from int) {
	j.Enter(rank, name).CommID = World
	q := &j.Ranks[rank].Queues
	q.Internal = append(q.Internal, snapshot.InternalOp{Op: j.op(rank, from, -len(name)), List: snapshot.ListReceives})
}

// Finalize blocks a rank in MPI_Finalize.
func (j *Job) Finalize(rank int) {
	j.Enter(rank, "MPI_Finalize")
	j.Ranks[rank].Phase, j.Ranks[rank].PastCallbacks = snapshot.PhaseFinalizing, true
}

// Looks returns two looks a second apart, in which every thread ran and
// nothing moved. Their ranks and threads can be changed separately.
func Looks(jobs ...*Job) (earlier, latest *snapshot.Snapshot) {
	look := func(at time.Duration) *snapshot.Snapshot {
		s := &snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Taken: time.Unix(1800000000, 0).UTC().Add(at)}
		for _, j := range jobs {
			job := j.Job
			job.Ranks = slices.Clone(job.Ranks)
			for i := range job.Ranks {
				r := &job.Ranks[i]
				r.Threads = slices.Clone(r.Threads)
				for k := range r.Threads {
					r.Threads[k].CPUMicros = at.Microseconds()
				}
			}
			s.Jobs = append(s.Jobs, job)
		}
		return s
	}
	return look(time.Second), look(2 * time.Second)
}

// InClasses returns a copy of a look whose jobs hold their ranks as classes.
func InClasses(look *snapshot.Snapshot) *snapshot.Snapshot {
	held := *look
	held.Jobs = slices.Clone(look.Jobs)
	for i := range held.Jobs {
		classes.Hold(&held.Jobs[i])
	}
	return &held
}

// Apart returns a copy of a look in which each rank is a class of its own. They differ in a
// field that no diagnosis or report reads.
func Apart(look *snapshot.Snapshot) *snapshot.Snapshot {
	apart := *look
	apart.Jobs = slices.Clone(look.Jobs)
	for i := range apart.Jobs {
		job := &apart.Jobs[i]
		job.Expand()
		job.Ranks = slices.Clone(job.Ranks)
		for rank := range job.Ranks {
			job.Ranks[rank].Queues.Layout = strconv.Itoa(rank)
		}
	}
	return &apart
}

// Mend gives a damaged job what every look has: ranks in their places, and no stack that is not there.
func (j *Job) Mend() *Job {
	for i := range j.Ranks {
		r := &j.Ranks[i]
		r.Rank = i
		for k := range r.Threads {
			r.Threads[k].Stack = min(r.Threads[k].Stack, len(j.Stacks)-1)
		}
	}
	return j
}
