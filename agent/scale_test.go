package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent/internal/fanout"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

const replayArg = "replay"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == replayArg {
		if err := serveReplay(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	ServeIfChild()
	mpitest.Main(m)
}

// ranksOnANode is how many the replayed nodes have.
const ranksOnANode = 96

// replay is an agent that plays recorded ranks, stretched to a job of Size. It stands in
// for as many nodes as its Count of ranks takes.
type replay struct {
	fanout.Backend     // only looks are replayed
	JoinToken          fanout.JoinToken
	Recorded           snapshot.Job
	First, Count, Size int
	// Mesh has them wait for irregular neighbours, and not in a ring.
	Mesh  bool
	nodes []snapshot.Job
	// stacks are those that a rank's main thread may have.
	stacks []int
}

func serveReplay() error {
	budgetMemory()
	var r replay
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return err
	}
	for _, rank := range r.Recorded.Ranks {
		r.stacks = append(r.stacks, rank.Threads[0].Stack)
	}
	for first := r.First; first < r.First+r.Count; first += ranksOnANode {
		r.nodes = append(r.nodes, r.node(first, min(first+ranksOnANode, r.First+r.Count)))
	}
	runtime.GC() // making the ranks is no part of a look
	return fanout.Serve(context.Background(), r.JoinToken, r.JoinToken.Host, func(*wire.Plan) fanout.Backend { return &r })
}

func (r *replay) Close() {}

// Control has no answers: recorded ranks have no code to ask about.
func (r *replay) Control(context.Context, []byte) ([]byte, error) { return []byte("{}"), nil }

// Look gives each rank more processor time, another pause, another stack and older calls.
func (r *replay) Look(context.Context) ([]snapshot.Job, error) {
	for _, job := range r.nodes {
		for i := range job.Ranks {
			rank := &job.Ranks[i]
			rank.PausedMicros, rank.Threads[0].Stack = 300+rand.Int64N(500), r.stacks[rand.IntN(len(r.stacks))]
			rank.Threads[0].CPUMicros += 1e6 + rand.Int64N(1e5)
			if t := rank.Queues.Trace; t != nil {
				age := 1000 + rand.Int64N(1000)
				rank.Queues.Sends[0].AgeMillis += age
				t.Finished[0].AgeMillis, t.Collectives[0].AgeMillis = t.Finished[0].AgeMillis+age, t.Collectives[0].AgeMillis+age
			}
		}
	}
	return r.nodes, nil
}

// node gives each rank its own ids, addresses and counters.
func (r *replay) node(first, end int) snapshot.Job {
	job, own, host := r.Recorded, snapshot.RankRange(first, end), fmt.Sprint(r.JoinToken.Host, "-", first/ranksOnANode)
	job.Size, job.Waits, job.Daemons, job.Earlier, job.Ranks = r.Size, nil, nil, nil, make([]snapshot.Rank, end-first)
	job.Stacks, job.Setups, job.Comms = slices.Clone(job.Stacks), slices.Clone(job.Setups), slices.Clone(job.Comms)
	for i := range job.Stacks {
		job.Stacks[i].Ranks = own
	}
	job.Setups[0].Ranks, job.Comms[0].Members = own, snapshot.RankRange(0, r.Size)
	random := rand.New(rand.NewPCG(uint64(first), 0))
	for i := range job.Ranks {
		n, rank := first+i, &job.Ranks[i]
		*rank = r.Recorded.Ranks[0]
		rank.Rank, rank.Host, rank.PID, rank.World = n, host, 1000+random.IntN(30000), &snapshot.World{Rank: n, Size: r.Size}
		rank.Progress = strconv.FormatUint(random.Uint64(), 16)
		rank.Threads, rank.Memory = slices.Clone(rank.Threads), slices.Clone(rank.Memory)
		for k := range rank.Threads {
			rank.Threads[k].ID = rank.PID + k
		}
		rank.Memory[0].RSS += random.Uint64N(1000) << 12
		q, buffer := &rank.Queues, "0x"+strconv.FormatUint(0x7f<<40+random.Uint64N(1<<40), 16)
		send, arrived := q.Sends[0], q.Unexpected[0]
		send.Peer, send.AwaitedBy, send.Buffer, arrived.Peer = (n+1)%r.Size, rank.PID, buffer, (n+r.Size-1)%r.Size
		q.Sends, q.Unexpected = []snapshot.Op{send}, []snapshot.Op{arrived}
		if q.Trace != nil {
			t, ledger := *q.Trace, *q.Trace.Ledger
			t.Finished, t.Collectives, t.Ledger, ledger.Sent = slices.Clone(t.Finished), slices.Clone(t.Collectives), &ledger, slices.Clone(ledger.Sent)
			ledger.Sent[0].Peer, q.Trace = send.Peer, &t
		}
		if r.Mesh {
			rank.Call = new(*rank.Call)
			rank.Call.Name, rank.Threads[0].Call, q.Sends, q.Unexpected = "MPI_Waitall", rank.Call, q.Sends[:0], q.Unexpected[:0]
			q.Receives = make([]snapshot.Op, 0, 8)
			for peer, bytes := range synthetic.Neighbours(n, r.Size) {
				send.Peer, send.Bytes, send.Mode = peer, bytes, ""
				q.Receives = append(q.Receives, send)
			}
		}
	}
	return job
}

// record looks at a real deadlocked ring.
func record(t testing.TB) snapshot.Job {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ucx")[0]
	job := c.Start(t, 4, c.Compile(t, "looks/ring.c"))
	defer job.Kill()
	job.Await("ready", 4)
	s := job.Dump()
	if s.Verdict != snapshot.Deadlock {
		t.Fatalf("the recorded job is %s", s.Verdict)
	}
	return s.Jobs[0]
}

// recordTraced is record under the trace, and as a node gives it: with the ledgers.
func recordTraced(t testing.TB) snapshot.Job {
	c := mpitest.Configs(t, mpitest.OpenMPI, "ucx")[0]
	argv, env, err := plugins.Tracing{}.Command(t.Context(), c.Command(4, c.Compile(t, "looks/ring.c")), c.Env())
	mpitest.Must(t, err)
	job := mpitest.Start(t, env, argv...)
	defer job.Kill()
	job.Await("ready", 4)
	here := node.New(node.Config{Select: find.Selector{Under: job.Cmd.Process.Pid}})
	defer here.Close()
	var parts []snapshot.Job
	job.Until("every send to arrive", func() bool {
		parts, err = here.Look(t.Context())
		return err == nil && len(parts) == 1 && !slices.ContainsFunc(parts[0].Ranks, func(r snapshot.Rank) bool { return len(r.Queues.Sends)+len(r.Queues.Unexpected) < 2 })
	})
	if shapes := len(classes.Pack(onlyQueues(parts[0].Ranks))); shapes != 1 {
		t.Errorf("the queues and traces of a ring fall into %d classes", shapes)
	}
	return parts[0]
}

func onlyQueues(ranks []snapshot.Rank) (bare []snapshot.Rank) {
	for _, r := range ranks {
		bare = append(bare, snapshot.Rank{Rank: r.Rank, Queues: r.Queues})
	}
	return bare
}

// replayCluster starts real agent processes on this machine's loopback, and
// returns a session over them.
func replayCluster(t testing.TB, each replay, nodes int, timeout time.Duration) (*Session, []*exec.Cmd) {
	hosts := make([]string, nodes)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("n%04d", i)
	}
	cluster, err := fanout.Listen("127.0.0.1", hosts, &wire.Plan{}, timeout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	agents := make([]*exec.Cmd, nodes)
	for i, host := range hosts {
		each.JoinToken, each.First, each.Size = cluster.JoinToken(host), i*each.Count, nodes*each.Count
		input, err := json.Marshal(each)
		cmd := exec.Command("/proc/self/exe", replayArg)
		cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // hundreds share the machine
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		agents[i] = cmd
		t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	}
	for len(cluster.Missing()) > 0 {
		select {
		case <-cluster.Joined:
		case <-time.After(mpitest.Timeout):
			t.Fatalf("agents did not join: %v", cluster.Missing())
		}
	}
	return &Session{options: Options{KeepClasses: true}, local: node.New(node.Config{}), remote: &remote{cluster, func() {}, hosts}}, agents
}

// TestTreeRoutesRoundLostAgents has two levels, and loses agents that have
// others below them.
func TestTreeRoutesRoundLostAgents(t *testing.T) {
	const nodes, each, frozen, dead = 70, 2, 3, 6
	session, agents := replayCluster(t, replay{Recorded: record(t), Count: each}, nodes, 8*time.Second)
	s, err := session.Diagnose(t.Context(), false)
	if err != nil || s.Verdict != snapshot.Deadlock || len(s.Findings[0].Ranks) != nodes*each || len(s.Jobs[0].Stacks) > 12 {
		t.Fatalf("%v; %+v", err, s)
	}
	_ = agents[frozen].Process.Signal(syscall.SIGSTOP)
	_ = agents[dead].Process.Kill()
	s, err = session.Diagnose(t.Context(), false)
	if err != nil || s.Verdict != snapshot.Stalled {
		t.Fatalf("%v; %+v", err, s)
	}
	for _, r := range s.Jobs[0].Ranks {
		if lost := r.Rank/each == frozen || r.Rank/each == dead; lost != (r.Queues.Receives == nil) {
			t.Errorf("rank %d has queues %+v", r.Rank, r.Queues)
		}
	}
	if notes := fmt.Sprint(s.Jobs[0].Notes); !strings.Contains(notes, "n0003") || !strings.Contains(notes, "n0006") {
		t.Errorf("notes are %s", notes)
	}
}

func TestALargeJobIsKeptAsClassesOnlyOnRequest(t *testing.T) {
	const agents, each = 6, 2 * ranksOnANode
	session, running := replayCluster(t, replay{Recorded: record(t), Count: each, Mesh: true}, agents, 8*time.Second)
	for _, keep := range []bool{true, false} {
		session.options.KeepClasses = keep
		s, err := session.Diagnose(t.Context(), false)
		if err != nil || s.Verdict != snapshot.Deadlock || len(s.Findings[0].Ranks) != agents*each {
			t.Fatalf("%v; %+v", err, s)
		}
		if job := &s.Jobs[0]; (job.Ranks == nil) != keep || job.Len() != agents*each || job.At(1000).Host != "n0005-10" {
			t.Errorf("%d of %d ranks are listed, and rank 1000 is %+v", len(job.Ranks), job.Len(), job.At(1000))
		}
	}
	session.options.KeepClasses = true
	_ = running[2].Process.Kill()
	s, err := session.Diagnose(t.Context(), false)
	if err != nil || s.Jobs[0].Len() != agents*each || s.Jobs[0].At(2*each).State != snapshot.StateUnreadable || s.Jobs[0].At(3*each).Call == nil {
		t.Fatalf("with one agent lost: %v; %+v", err, s.Findings)
	}
}

func TestATracedRingIsOneClass(t *testing.T) {
	const agents, each = 3, 2 * ranksOnANode
	session, _ := replayCluster(t, replay{Recorded: recordTraced(t), Count: each}, agents, 8*time.Second)
	s, err := session.Diagnose(t.Context(), false)
	if err != nil || s.Verdict != snapshot.Deadlock || len(s.Findings[0].Ranks) != agents*each {
		t.Fatalf("%v; %+v", err, s)
	}
	job := &s.Jobs[0]
	if q := job.At(200).Queues; classes.TableOf(job).ClassCount() != 1 || q.Sends[0].Peer != 201 || q.Trace.Ledger != nil || q.Trace.Finished[0].Call != "MPI_Barrier" {
		t.Errorf("there are %d classes, and rank 200 has %+v and %+v", classes.TableOf(job).ClassCount(), q, q.Trace)
	}
}
