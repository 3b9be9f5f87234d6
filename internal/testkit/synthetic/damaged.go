package synthetic

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/snapshot"
)

// Hostile is a name that tries to break out of a terminal, HTML, XML and DOT.
const Hostile = "\x1b[2J\n\"'\\</script><img src=x onerror=\"document.title='hacked'\">&]]>\u202e\xff"

// Damaged draws a job whose parts need not agree with each other: peers,
// stacks and members out of range, and communicators that do not exist.
func Damaged(t *rapid.T) *Job {
	j := NewJob(rapid.IntRange(0, 5).Draw(t, "size"))
	number := func() int {
		return rapid.SampledFrom([]int{-3, -2, -1, 0, 0, 1, 1, 2, 3, 9, math.MaxInt}).Draw(t, "number")
	}
	coin := func() bool { return rapid.Bool().Draw(t, "coin") }
	rarely := func() bool { return rapid.IntRange(0, 5).Draw(t, "die") == 5 }
	word := func(words ...string) string { return rapid.SampledFrom(append(words, "", Hostile)).Draw(t, "word") }
	set := func() snapshot.RankSet { return snapshot.NewRankSet(number()%12, number()%12, number()%12) }
	op := func(r *snapshot.Rank) snapshot.Op {
		o := snapshot.Op{Comm: word(), CommID: word(World, World, "c1"), Peer: number(), Tag: number(), Bytes: int64(number()), Matched: rarely()}
		if coin() {
			o.AwaitedBy = r.PID
		} else if rarely() {
			o.PeerJob = word()
		}
		return o
	}
	j.ID, j.MPI, j.Size = word("job"), word(), number()
	j.Comms = append(j.Comms, snapshot.Comm{ID: "c1", Name: word(), Members: set(), Remote: set(), Foreign: coin()})
	j.Stacks = append(j.Stacks, snapshot.Stack{Ranks: set(), Frames: []snapshot.Frame{{Function: word(), File: word(), Module: word(), BuildID: word(), Origin: snapshot.Origin(word("program"))}}})
	j.Setups = []snapshot.Setup{{Ranks: set(), Library: word(), Env: map[string]string{word(): word()}}, {Ranks: set(), LibraryID: word()}}
	for coin() {
		p := snapshot.Program{Ranks: set(), Path: word("/app"), Command: word(), Folder: word()}
		for range 3 {
			p.Modules = append(p.Modules, snapshot.Module{Ranks: set(), Path: word("/app", "/lib"), BuildID: word("01"), Linked: coin(),
				MPI: word("MPICH"), TakesCalls: coin(), NeededBy: []string{word("/app", "/lib")}[:max(0, min(1, number()))]})
		}
		j.Programs = append(j.Programs, p)
	}
	if rarely() {
		j.Failure = &snapshot.Failure{Kind: snapshot.Kind(word("crash", "abort", "killed")), Rank: number(), Signal: word(), Process: word()}
	}
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if name := word("MPI_Recv", "MPI_Send", "MPI_Waitall", "MPI_Test", "MPI_Probe", "MPI_Barrier", "MPI_Bcast", "MPI_Win_lock", "MPI_Init", "MPI_Finalize", "MPI_Comm_accept"); name != "" {
			c := j.Enter(i, name)
			c.CommID, c.File, c.Exact = word(World, "c1"), word(), coin()
		}
		q := &r.Queues
		for _, list := range []*[]snapshot.Op{&q.Sends, &q.Receives, &q.Unexpected, &q.Probes} {
			for coin() {
				*list = append(*list, op(r))
			}
		}
		for coin() {
			o := op(r)
			q.Internal = append(q.Internal, snapshot.InternalOp{Op: o, List: snapshot.List(word("sends", "receives"))})
			if coin() {
				q.Collectives = append(q.Collectives, snapshot.Collective{Name: word(), CommID: o.CommID, Tag: o.Tag, Number: int64(number()), Queued: coin(), AwaitedBy: o.AwaitedBy})
				q.Groups = append(q.Groups, snapshot.Group{CommID: o.CommID, Rank: number(), Size: number(), Enqueued: int64(number())})
			}
		}
		switch rapid.IntRange(0, 12).Draw(t, "damage") {
		case 1:
			r.Threads = nil
		case 2:
			r.Threads = append(r.Threads, snapshot.Thread{ID: number(), Stack: number(), State: snapshot.StateRunning, Call: r.Call})
		case 3:
			r.State = snapshot.State(word("exited", "stopped", "unreadable"))
		case 4:
			r.Queues, r.Error = snapshot.UnknownQueues(word()), word()
		case 5:
			r.Rank, r.Host, r.Phase = number(), word(), snapshot.Phase(word("finalized", "before-init"))
		case 6:
			q.Cut = &snapshot.Cut{Sends: number(), Unexpected: number()}
		case 7:
			r.Memory = []snapshot.MemorySample{{RSS: uint64(number()), Limit: uint64(number())}}
		}
	}
	return j
}

// Multiply adds copies of a job's ranks, which differ from them in their ids, peers, tags and sizes.
func (j *Job) Multiply(t *rapid.T, copies int) {
	originals := len(j.Ranks)
	size := originals * (1 + copies)
	j.Comms[0].Members = snapshot.RankRange(0, size)
	for rank := originals; rank < size; rank++ {
		r := j.Ranks[rank%originals]
		r.Rank, r.PID, r.Threads = rank, r.PID+rank, slices.Clone(r.Threads)
		for i := range r.Threads {
			r.Threads[i].ID += rank
		}
		vary := func(op *snapshot.Op) {
			if op.Peer >= 0 && op.Tag >= 0 {
				op.Peer, op.Tag, op.Bytes = rapid.IntRange(0, size-1).Draw(t, "peer"), rapid.IntRange(0, 2).Draw(t, "tag"), int64(rank%2+1)
			}
			if op.AwaitedBy != 0 && rapid.IntRange(0, 9).Draw(t, "die") > 0 {
				op.AwaitedBy += rank
			}
		}
		q := &r.Queues
		for _, list := range []*[]snapshot.Op{&q.Sends, &q.Receives, &q.Unexpected, &q.Probes} {
			*list = slices.Clone(*list)
			for i := range *list {
				vary(&(*list)[i])
			}
		}
		q.Internal, q.Groups = slices.Clone(q.Internal), nil
		for i := range q.Internal {
			vary(&q.Internal[i].Op)
		}
		j.Ranks = append(j.Ranks, r)
	}
	for rank := range j.Ranks {
		j.Ranks[rank].World, j.Ranks[rank].Queues.Groups = &snapshot.World{Rank: rank, Size: size}, nil
	}
}
