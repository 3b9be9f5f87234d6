package sampling

import (
	"slices"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// BenchmarkRound is what each further sample of 32 ranks takes, with their stacks, lines and peers.
func BenchmarkRound(b *testing.B) {
	const size, rounds = 32, 300
	for _, c := range mpitest.Configs(b, mpitest.OpenMPI, "ob1", "ucx") {
		b.Run(c.String(), func(b *testing.B) {
			job := c.Start(b, size, c.Compile(b, "looks/ring.c"))
			job.Await("ready", size)
			var ranks []*capture.Rank
			for _, r := range job.Dump().Jobs[0].Ranks {
				opened, err := capture.Open(r.PID, r.Rank, size, r.Host)
				mpitest.Must(b, err)
				ranks = append(ranks, opened)
			}
			s := New(ranks)
			defer s.Close()
			s.Review()
			time.Sleep(time.Second) // ranks are not stopped until they have been seen to compute
			var times []time.Duration
			before := processorTime()
			var samples []*capture.Sample
			attach.WithStopper(func(stopper *attach.Stopper) {
				for len(times) < rounds && !stopper.Spent {
					began := time.Now()
					samples, _ = s.Round(stopper)
					times = append(times, time.Since(began))
					SleepUntil(time.Now().Add(10 * time.Millisecond))
				}
			})
			if last := samples[size-1]; len(times) < rounds || last.Call != "MPI_Ssend" || last.On.String() != "0" {
				b.Fatalf("after %d rounds, the last rank's sample is %+v", len(times), last)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[rounds/2].Seconds()*1000, "median-ms")
			b.ReportMetric((processorTime()-before).Seconds()*1000/rounds, "cpu-ms")
		})
	}
}
