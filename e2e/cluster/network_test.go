package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

// TestMessageInTheNetworkIsNoDeadlock loses the packets from one node to
// another for a while. pdbg itself can reach both.
func TestMessageInTheNetworkIsNoDeadlock(t *testing.T) {
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	job := c.start(t, env, spread(b, b.Compile(t, failSource), "healthy", c.dir+"/go")...)
	job.Await("ready", 4)
	job.Until("the barrier's messages to be acknowledged", func() bool {
		ranks := c.pdbg("dump", "--once", "--json", c.pidOn(job)).Snapshot(t).Jobs[0].Ranks
		return !slices.ContainsFunc(ranks, func(r snapshot.Rank) bool { return r.Undelivered != nil })
	})
	n1 := strings.Fields(c.sh("n2", "getent hosts n1"))[0]
	c.sh("n2", "ip neighbour replace "+n1+" lladdr 02:00:00:00:00:01 dev eth0")
	c.write("go", "")
	var s *snapshot.Snapshot
	job.Until("rank 1 to have tried again", func() bool {
		s = c.pdbg("dump", "--json", c.pidOn(job)).Snapshot(t)
		if s.Verdict == snapshot.Deadlock {
			t.Fatalf("a healthy job was accused: %+v", s.Findings)
		}
		lost := s.Jobs[0].Ranks[1].Undelivered
		return s.Verdict == snapshot.Stalled && lost != nil && lost.Retries > 1
	})
	if f := s.Findings; len(f) != 1 || f[0].Kind != snapshot.StalledTransfer || !strings.HasPrefix(f[0].Summary, "What rank 1 on n2 sent to "+n1+" does not arrive") {
		t.Errorf("findings are %+v", f)
	}
	c.sh("n2", "ip neighbour delete "+n1+" dev eth0")
	if job.Wait() != 0 {
		t.Errorf("the job did not recover\n%s", &job.Stderr)
	}
}
