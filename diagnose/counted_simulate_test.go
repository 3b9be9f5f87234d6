package diagnose_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// otherComm is a second communicator of all ranks.
const otherComm = "c1"

// tracedCall is one step of a rank of a tracedMachine. The empty name computes.
type tracedCall struct {
	name, comm string
	// peer is the other end of a message, or the root of a collective.
	peer  int
	bytes int64
	// nonblocking makes a collective its MPI_I… form, followed by MPI_Wait.
	nonblocking bool
}

func (c tracedCall) isSend() bool { return c.name == "MPI_Send" || c.name == "MPI_Ssend" }

func (c tracedCall) isRooted() bool { return c.name == "MPI_Bcast" || c.name == "MPI_Reduce" }

func (c tracedCall) isCollective() bool {
	return c.isRooted() || c.name == "MPI_Barrier" || c.name == "MPI_Allreduce"
}

// tracedMachine runs programs on an MPI that shows only its trace, over a network that may take
// any time: a look can find a rank inside a call that has all that it needs. Each call returns
// as early as the standard allows.
type tracedMachine struct {
	programs [][]tracedCall
	// next is the call that each rank is in. Past the last one it is in MPI_Finalize.
	next []int
	// waited is how long each rank has been in that call at the look.
	waited []time.Duration
}

func drawTracedCall(t *rapid.T, ranks int, names ...string) tracedCall {
	c := tracedCall{name: rapid.SampledFrom(names).Draw(t, "call"), comm: synthetic.World}
	if !c.isCollective() || c.isRooted() {
		c.peer = rapid.IntRange(0, ranks-1).Draw(t, "peer")
	}
	if c.name == "MPI_Send" {
		c.bytes = rapid.SampledFrom([]int64{1 << 20, 8, 256, 257, 100 << 20}).Draw(t, "bytes")
	} else if c.name != "MPI_Barrier" {
		c.bytes = rapid.SampledFrom([]int64{8, 0}).Draw(t, "bytes")
	}
	if c.isCollective() {
		c.comm = rapid.SampledFrom([]string{synthetic.World, otherComm}).Draw(t, "comm")
		c.nonblocking = rapid.Bool().Draw(t, "nonblocking")
	}
	return c
}

// drawTracedMachine draws collectives that all ranks share, gives each rank some calls of its
// own among them, and runs the ranks for a while.
func drawTracedMachine(t *rapid.T) *tracedMachine {
	n := rapid.IntRange(2, 3).Draw(t, "ranks")
	var shared []tracedCall
	for range rapid.IntRange(0, 3).Draw(t, "shared") {
		shared = append(shared, drawTracedCall(t, n, "MPI_Barrier", "MPI_Allreduce", "MPI_Bcast", "MPI_Reduce"))
	}
	m := &tracedMachine{next: make([]int, n)}
	ages := []time.Duration{time.Minute, time.Second, 1900 * time.Millisecond, 2500 * time.Millisecond, 5 * time.Second}
	for range n {
		program := slices.Clone(shared)
		for range rapid.IntRange(0, 3).Draw(t, "own") {
			own := drawTracedCall(t, n, "MPI_Recv", "MPI_Send", "MPI_Ssend", "", "MPI_Barrier")
			program = slices.Insert(program, rapid.IntRange(0, len(program)).Draw(t, "place"), own)
		}
		m.programs, m.waited = append(m.programs, program), append(m.waited, rapid.SampledFrom(ages).Draw(t, "waited"))
	}
	for _, rank := range rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 16).Draw(t, "turns") {
		if m.canReturn(rank) {
			m.next[rank]++
		}
	}
	return m
}

func (m *tracedMachine) current(rank int) tracedCall {
	if m.next[rank] == len(m.programs[rank]) {
		return tracedCall{name: "MPI_Finalize"}
	}
	return m.programs[rank][m.next[rank]]
}

// started returns the calls of some kind that a rank has entered.
func (m *tracedMachine) started(rank int, is func(tracedCall) bool) []tracedCall {
	entered := m.programs[rank][:min(m.next[rank]+1, len(m.programs[rank]))]
	return slices.DeleteFunc(slices.Clone(entered), func(c tracedCall) bool { return !is(c) })
}

// surplus returns how many more sends than receives have been started from one rank to another.
func (m *tracedMachine) surplus(from, to int) int {
	return len(m.started(from, func(c tracedCall) bool { return c.isSend() && c.peer == to })) -
		len(m.started(to, func(c tracedCall) bool { return c.name == "MPI_Recv" && c.peer == from }))
}

// willBuffer reports whether MPI lets a rank's send return with no receive. It is the slowest
// library that the manual allows, and moves data only while both ends are inside it.
func (m *tracedMachine) willBuffer(rank int) bool {
	c, together := m.current(rank), m.waited[rank]
	if m.current(c.peer).name != "MPI_Finalize" {
		together = min(together, m.waited[c.peer])
	}
	return c.name == "MPI_Send" && (c.bytes <= 256 || together.Seconds() < 2+float64(c.bytes)/(10<<20))
}

// hasJoined reports whether a member has entered the collective that a rank is in.
func (m *tracedMachine) hasJoined(member, rank int) bool {
	c := m.current(rank)
	onComm := func(d tracedCall) bool { return d.isCollective() && d.comm == c.comm }
	number, theirs := len(m.started(rank, onComm)), m.started(member, onComm)
	return len(theirs) >= number && theirs[number-1] == c
}

func (m *tracedMachine) canReturn(rank int) bool {
	switch c := m.current(rank); {
	case c.name == "":
		return true
	case c.name == "MPI_Finalize":
		return false
	case c.name == "MPI_Recv":
		return m.surplus(c.peer, rank) >= 0
	case c.isSend():
		return m.surplus(rank, c.peer) <= 0 || m.willBuffer(rank)
	case c.bytes == 0 && c.name != "MPI_Barrier", c.name == "MPI_Reduce" && c.peer != rank:
		return true
	case c.name == "MPI_Bcast":
		return m.hasJoined(c.peer, rank)
	}
	for member := range m.next {
		if !m.hasJoined(member, rank) {
			return false
		}
	}
	return true
}

// run lets the ranks get as far as they can, and returns those that moved.
func (m *tracedMachine) run() (moved []int) {
	for changed := true; changed; {
		changed = false
		for rank := range m.next {
			if m.canReturn(rank) {
				m.next[rank]++
				moved, changed = append(moved, rank), true
			}
		}
	}
	return moved
}

func (m *tracedMachine) hasEnded() bool {
	return slices.EqualFunc(m.next, m.programs, func(next int, program []tracedCall) bool { return next == len(program) })
}

func (c tracedCall) event() snapshot.Event {
	e := snapshot.Event{Call: c.name, CommID: c.comm, Bytes: c.bytes}
	if c.nonblocking {
		e.Call = "MPI_I" + strings.ToLower(strings.TrimPrefix(c.name, "MPI_"))
	}
	if c.name != "MPI_Barrier" {
		e.Datatype, e.Count = "MPI_BYTE", c.bytes
	}
	if c.isRooted() {
		e.Root = &c.peer
	}
	return e
}

func (m *tracedMachine) job() *synthetic.Job {
	j := tracedJob(len(m.next))
	for rank := range m.next {
		j.Ranks[rank].Progress = strconv.Itoa(m.next[rank])
		for _, c := range m.programs[rank][:m.next[rank]] {
			if c.isCollective() {
				j.Count(rank, c.event())
			}
		}
		age := m.waited[rank].Milliseconds() + 1000 // as much too high as it may be
		switch c := m.current(rank); {
		case c.name == "MPI_Finalize":
			j.Finalize(rank)
		case c.name == "MPI_Recv":
			op := j.Recv(rank, c.peer, 0)
			op.Unanswered, op.AgeMillis = m.surplus(c.peer, rank) < 0, age
		case c.isSend():
			mode := map[string]snapshot.SendMode{"MPI_Send": snapshot.ModeStandard, "MPI_Ssend": snapshot.ModeSynchronous}[c.name]
			op := j.Send(rank, c.peer, 0, mode, c.bytes)
			op.Unanswered, op.AgeMillis = m.surplus(rank, c.peer) > 0, age
		case c.nonblocking:
			j.CountAndWait(rank, c.event()).AgeMillis = age
		case c.isCollective():
			j.CountAndEnter(rank, c.event()).AgeMillis = age
		}
	}
	return j
}

// agreesOnCollectives reports whether no two ranks have entered different collectives in one turn.
func (m *tracedMachine) agreesOnCollectives() bool {
	for _, comm := range []string{synthetic.World, otherComm} {
		var longest []tracedCall
		for rank := range m.next {
			calls := m.started(rank, func(c tracedCall) bool { return c.isCollective() && c.comm == comm })
			if n := min(len(calls), len(longest)); !slices.Equal(calls[:n], longest[:n]) {
				return false
			} else if len(calls) > n {
				longest = calls
			}
		}
	}
	return true
}

// No rank at the root of a deadlock that is proven from counts may ever move. Those that
// wait on it may still be on their way.
func TestCountsNeverProveWhatSimulationRefutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawTracedMachine(t)
		s := diagnosed(m.job())
		moved := snapshot.NewRankSet(slices.Sorted(slices.Values(m.run()))...)
		for _, f := range s.Findings {
			named := snapshot.NewRankSet(f.Ranks...).Union(f.Waiting)
			if f.Proven && (slices.ContainsFunc(f.Cycle, moved.Contains) || named.Minus(moved).IsZero()) {
				t.Fatalf("ranks %s moved in spite of %+v", moved, f)
			}
		}
		if s.Verdict == snapshot.Deadlock && m.hasEnded() {
			t.Fatalf("the job ended in spite of %+v", s.Findings)
		}
	})
}

// The counts prove every job that has come to a stop, unless its ranks disagree on a collective:
// a library may match those in ways that the standard does not say.
func TestCountsProveWhatSimulationShowsStuck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawTracedMachine(t)
		m.run()
		if s := diagnosed(m.job()); !m.hasEnded() && m.agreesOnCollectives() && s.Verdict != snapshot.Deadlock {
			t.Fatalf("nobody can move, but the verdict is %s: %q", s.Verdict, s.Doubts)
		}
	})
}
