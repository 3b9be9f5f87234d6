package cluster

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// allButOneCPU lists processors for spinning ranks, so that the machine keeps one for itself.
func allButOneCPU(t *testing.T) string {
	var allowed unix.CPUSet
	mpitest.Must(t, unix.SchedGetaffinity(0, &allowed))
	var list []string
	for cpu := 0; len(list) < max(1, allowed.Count()-1); cpu++ {
		if allowed.IsSet(cpu) {
			list = append(list, fmt.Sprint(cpu))
		}
	}
	return strings.Join(list, ",")
}

// The tree is 32 wide, so it takes more nodes than that for a second level.
func TestTwoLevelsOfAgents(t *testing.T) {
	mpitest.OnlyInFull(t)
	const nodeCount, ranksEach, size = 34, 4, 34 * 4
	b, env := build(t, "openmpi-5")
	var nodes []string
	for i := range nodeCount {
		nodes = append(nodes, fmt.Sprintf("n%02d", i))
	}
	inner, below := nodes[0], nodes[1]
	c := newClusterOf(t, nodes)
	c.startSSH()
	ring := b.Compile(t, ringSource)
	job := c.start(t, env, b.Tool("mpirun"), "--host", strings.Join(nodes, ":4,")+":4", "--bind-to", "none", "-n", fmt.Sprint(size),
		"nice", "taskset", "-c", allButOneCPU(t), ring)
	job.Await("ready", size)
	dump := []string{mpitest.Binary(t), "dump", "--json", "--node-timeout", "40s", "--for", "90s", c.pidOn(job)}

	began := time.Now()
	s := c.run(login, dump...).Snapshot(t)
	t.Logf("the dump took %v and %d looks", time.Since(began), s.Looks)
	if s.Verdict != snapshot.Deadlock || len(s.Findings[0].Cycle) != size {
		t.Fatalf("verdict %s, doubts %q, notes %q", s.Verdict, s.Doubts, s.Jobs[0].Notes)
	}
	c.wantNoTrace(job, ring)

	// A rank is traced only during a look.
	ranks := c.running(ring+"\x00", inner)
	second := c.start(t, env, slices.Delete(dump, 5, 7)...)
	second.Until("the inner agent to ask the one below it", func() bool {
		return strings.Contains(c.sh(inner, "ss -Htnp dst "+below), `"pdbg"`)
	})
	agents := c.running("\x00agent\x00", inner)
	for !slices.ContainsFunc(ranks, func(pid int) bool { return procfs.ReadFields(procfs.Path(pid, "status")).Number("TracerPid:") != 0 }) {
		if second.Ended() {
			t.Fatal("no look was caught in the act")
		}
	}
	signalAll(agents, syscall.SIGKILL)
	second.Wait()
	s = mpitest.Result{Stdout: second.Stdout.String(), Stderr: second.Stderr.String()}.Snapshot(t)
	if notes := s.Jobs[0].Notes; s.Verdict != snapshot.Stalled || len(notes) != 1 || !strings.HasPrefix(notes[0], "node "+inner+":") {
		t.Errorf("verdict %s, notes %q", s.Verdict, notes)
	}
	for i, r := range s.Jobs[0].Ranks {
		if lost := i < ranksEach; (r.Call == nil) != lost || (r.State == snapshot.StateUnreadable) != lost {
			t.Errorf("rank %d on %s is %s in %+v: %s", i, r.Host, r.State, r.Call, r.Error)
		}
	}
	c.wantNoTrace(job, ring)
}
