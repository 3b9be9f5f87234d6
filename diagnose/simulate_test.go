package diagnose_test

import (
	"flag"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "4000")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// instruction is one step of a simulated rank. The empty call computes.
type instruction struct {
	call string
	// peers are the destination of a send, or the sources of receives.
	peers []int
	tag   int
}

type message struct {
	from, tag   int
	synchronous bool
}

// machine runs small MPI programs by the standard's rules, knowing nothing of
// wait-for graphs. A rank past its last instruction is in MPI_Finalize.
type machine struct {
	programs [][]instruction
	next     []int
	// sent is set while a rank's synchronous send is waiting in an inbox.
	sent  []bool
	inbox [][]message
}

func drawMachine(t *rapid.T) *machine {
	n := rapid.IntRange(2, 4).Draw(t, "ranks")
	m := &machine{next: make([]int, n), sent: make([]bool, n), inbox: make([][]message, n)}
	calls := []string{"", "MPI_Send", "MPI_Ssend", "MPI_Recv", "MPI_Waitall", "MPI_Waitany", "MPI_Barrier", "MPI_Allreduce"}
	for range n {
		var program []instruction
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			in := instruction{call: rapid.SampledFrom(calls).Draw(t, "call"), tag: rapid.IntRange(0, 1).Draw(t, "tag")}
			switch in.call {
			case "MPI_Send", "MPI_Ssend":
				in.peers = []int{rapid.IntRange(0, n-1).Draw(t, "dest")}
			case "MPI_Recv":
				in.peers = []int{rapid.IntRange(snapshot.Any, n-1).Draw(t, "source")}
			case "MPI_Waitall", "MPI_Waitany":
				in.peers = rapid.SliceOfNDistinct(rapid.IntRange(0, n-1), 2, 2, rapid.ID).Draw(t, "sources")
			}
			program = append(program, in)
		}
		m.programs = append(m.programs, program)
	}
	return m
}

func (m *machine) current(rank int) *instruction {
	if m.next[rank] == len(m.programs[rank]) {
		return &instruction{call: "MPI_Finalize"}
	}
	return &m.programs[rank][m.next[rank]]
}

// receive takes a matching message from a rank's inbox.
func (m *machine) receive(rank, source, tag int) bool {
	i := slices.IndexFunc(m.inbox[rank], func(msg message) bool { return msg.tag == tag && (source == snapshot.Any || source == msg.from) })
	if i < 0 {
		return false
	}
	if msg := m.inbox[rank][i]; msg.synchronous {
		m.sent[msg.from] = false
		m.next[msg.from]++
	}
	m.inbox[rank] = slices.Delete(m.inbox[rank], i, i+1)
	return true
}

// step advances one rank if it can, and reports whether anything changed.
func (m *machine) step(rank int, computingEnds bool) bool {
	in := m.current(rank)
	switch in.call {
	case "MPI_Finalize":
		return false
	case "":
		if !computingEnds {
			return false
		}
	case "MPI_Send", "MPI_Ssend":
		if m.sent[rank] {
			return false
		}
		m.sent[rank] = in.call == "MPI_Ssend"
		m.inbox[in.peers[0]] = append(m.inbox[in.peers[0]], message{rank, in.tag, m.sent[rank]})
		if m.sent[rank] {
			return true
		}
	case "MPI_Barrier", "MPI_Allreduce":
		if m.absent(rank) >= 0 {
			return false
		}
		for other := range m.next {
			m.next[other]++
		}
		return true
	default:
		i := slices.IndexFunc(in.peers, func(source int) bool { return m.receive(rank, source, in.tag) })
		if i < 0 {
			return false
		}
		in.peers = slices.Delete(in.peers, i, i+1)
		if in.call == "MPI_Waitall" && len(in.peers) > 0 {
			return true
		}
	}
	m.next[rank]++
	return true
}

// absent returns a rank that is not in the same call as the given one, or -1.
func (m *machine) absent(rank int) int {
	for other := range m.next {
		if m.current(other).call != m.current(rank).call {
			return other
		}
	}
	return -1
}

func (m *machine) run(computingEnds bool) {
	for changed := true; changed; {
		changed = false
		for rank := range m.next {
			changed = m.step(rank, computingEnds) || changed
		}
	}
}

func (m *machine) job() *synthetic.Job {
	j := synthetic.NewJob(len(m.next))
	for rank := range m.next {
		j.Ranks[rank].Progress = strconv.Itoa(m.next[rank])
		switch in := m.current(rank); in.call {
		case "":
		case "MPI_Finalize":
			j.Finalize(rank)
		case "MPI_Ssend":
			j.Ssend(rank, in.peers[0], in.tag)
		case "MPI_Barrier", "MPI_Allreduce":
			j.Collective(rank, in.call, m.absent(rank))
		default:
			j.Enter(rank, in.call)
			for _, source := range in.peers {
				j.Post(rank, source, in.tag)
			}
		}
		for _, msg := range m.inbox[rank] {
			if !msg.synchronous {
				j.Arrive(rank, msg.from, msg.tag)
			}
		}
	}
	return j
}

// Random programs run until every rank waits or computes, and are diagnosed.
// Then the computing ends. No rank of a proven deadlock may move after that,
// and where nobody was computing, a job that has not ended is one.
func TestProofAgreesWithSimulation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		m.run(false)
		earlier, latest := synthetic.Looks(m.job())
		apply(earlier, latest)

		calls := map[string]bool{}
		for rank := range m.next {
			calls[m.current(rank).call] = true
		}
		ended := len(calls) == 1 && calls["MPI_Finalize"]
		if !calls[""] && !ended && latest.Verdict != snapshot.Deadlock {
			t.Fatalf("nobody can move, but the verdict is %s: %q", latest.Verdict, latest.Doubts)
		}
		if latest.Verdict != snapshot.Running && len(latest.Findings) == 0 {
			t.Fatalf("%s without a finding", latest.Verdict)
		}
		before := slices.Clone(m.next)
		m.run(true)
		for _, f := range latest.Findings {
			for _, rank := range append(f.Waiting.Slice(), f.Ranks...) {
				// The other end of a near miss is named, stuck or not.
				otherEnd := slices.Contains([]snapshot.Kind{snapshot.TagMismatch, snapshot.SourceMismatch}, f.Kind) && !f.Waiting.Contains(rank)
				if f.Proven && m.next[rank] != before[rank] && !otherEnd {
					t.Fatalf("rank %d moved in spite of %+v", rank, f)
				}
			}
			if f.Proven && !slices.ContainsFunc(f.Ranks, func(rank int) bool { return m.next[rank] == before[rank] }) {
				t.Fatalf("all ranks moved in spite of %+v", f)
			}
		}
	})
}

func TestInconsistentSnapshotsAreDiagnosed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		earlier, latest := synthetic.Looks(synthetic.Damaged(t))
		switch rapid.IntRange(0, 3).Draw(t, "earlier") {
		case 1:
			earlier = nil
		case 2:
			earlier, _ = synthetic.Looks(synthetic.Damaged(t))
		}
		diagnose.Settled(earlier, latest)
		diagnose.Apply(earlier, latest)
		if deadlock := latest.Verdict == snapshot.Deadlock; deadlock && earlier == nil || deadlock != diagnose.SameProof(latest, latest) {
			t.Fatalf("unfounded or unstable verdict %s", latest.Verdict)
		}
		for _, f := range slices.Concat(latest.Findings, latest.Warnings) {
			if f.Summary == "" || f.Ranks == nil || slices.ContainsFunc(f.Ranks, func(rank int) bool { return rank >= len(latest.Jobs[0].Ranks) }) {
				t.Fatalf("bad finding %+v", f)
			}
		}
	})
}
