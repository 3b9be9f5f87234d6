package corpus

import (
	"encoding/json"
	"testing"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// reading is what a diagnosis takes from a rank.
type reading struct {
	Call            *snapshot.Call
	Queues          snapshot.Queues
	Progress, Error string
}

// TestEveryLookReadsTheSame stops deadlocked ranks at many places of their
// progress loops, whose registers and frames hold many misleading values.
func TestEveryLookReadsTheSame(t *testing.T) {
	configs := append(allConfigs(t), onFabric(t)...)
	// A request on the stack, and one that comes and goes with each poll.
	short := map[string]mpitest.Config{"ssend_ring.c": mpitest.Configs(t, mpitest.OpenMPI, "ucx")[0], "object_tag.py": configs[len(configs)-1]}
	for _, p := range programs(t) {
		for _, c := range configs {
			if p.verdict == snapshot.Deadlock && p.kind != snapshot.StuckInInit && p.runsOn(c) && !p.sentAtOnce(c) && (short[p.file] == c || (mpitest.Full() && p.takesTurn(c, configs))) {
				t.Run(p.file+"/"+c.String(), func(t *testing.T) { wantSameReadings(t, p.start(t, c)) })
			}
		}
	}
}

// sentAtOnce reports whether a program hangs only if a large send waits for its
// receive, on a provider of libfabric that sends everything at once.
func (p program) sentAtOnce(c mpitest.Config) bool {
	eager := (c.Engine == "cm" && c.Prefix != "") || c.Engine == "ofi-sockets"
	return eager && (p.file == "send_ring.c" || p.file == "never_received.c")
}

func wantSameReadings(t *testing.T, job *mpitest.Job) {
	var stuck snapshot.RankSet
	job.Until("the hang", func() bool {
		if found := job.Dump().Findings; len(found) > 0 && found[0].Kind != snapshot.Straggler {
			stuck = found[0].Waiting.Union(snapshot.NewRankSet(found[0].Ranks...))
		}
		return !stuck.IsZero()
	})
	session, err := agent.Open(t.Context(), []string{job.PID()}, agent.Options{})
	mpitest.Must(t, err)
	defer session.Close()
	usual := map[int]string{}
	for look := range mpitest.Rounds(40, 150) {
		s, err := session.Look(t.Context())
		mpitest.Must(t, err)
		for rank := range stuck.All() {
			r := &s.Jobs[0].Ranks[rank]
			text, err := json.Marshal(reading{r.Call, r.Queues, r.Progress, r.Error})
			mpitest.Must(t, err)
			if look == 0 {
				usual[rank] = string(text)
			} else if string(text) != usual[rank] {
				t.Fatalf("look %d at rank %d read\n%s\nand the first\n%s\nstack: %+v", look, rank, text, usual[rank], s.Jobs[0].Frames(&r.Threads[0]))
			}
		}
	}
}
