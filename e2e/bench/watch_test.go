package bench

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// BenchmarkWatch runs a healthy job with a rank on every processor, with and
// without `pdbg run` by turns, and compares the fastest runs. As the machine's
// noise can exceed the difference, it also gives the processor time that pdbg
// took, as a share of the job's run time: each of its moments holds up a rank.
func BenchmarkWatch(b *testing.B) {
	c := mpitest.Configs(b, mpitest.OpenMPI, "ob1")[0]
	plain := c.Command(runtime.NumCPU(), c.Compile(b, "looks/stencil.c"), "600000")
	watched := slices.Concat([]string{mpitest.Binary(b), "run", "--"}, plain)
	seconds := func(job *mpitest.Job) (s float64) {
		job.Wait()
		if _, err := fmt.Sscanf(strings.TrimSpace(job.Stdout.String()), "seconds %f", &s); err != nil {
			b.Fatalf("%v\n%s", err, &job.Stderr)
		}
		return s
	}
	alone, under := math.Inf(1), math.Inf(1)
	share := median(7, func() float64 {
		alone = min(alone, seconds(mpitest.Start(b, c.Env(), plain...)))
		job := mpitest.Start(b, c.Env(), watched...)
		time.Sleep(time.Second) // past start-up
		const window = 3 * time.Second
		before := processorTime(job.Cmd.Process.Pid)
		time.Sleep(window)
		used := processorTime(job.Cmd.Process.Pid) - before
		if job.Ended() {
			b.Fatal("the job was too short to measure")
		}
		under = min(under, seconds(job))
		return float64(used) / float64(window)
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone, "alone-s")
	b.ReportMetric(100*(under/alone-1), "%-slower")
	b.ReportMetric(100*share, "%-of-one-cpu")
}

func processorTime(pid int) (total time.Duration) {
	tids, _ := procfs.IDs(procfs.Path(pid, "task"))
	for _, tid := range tids {
		data, _ := procfs.Read(procfs.ThreadPath(pid, tid, "schedstat"), 128)
		var nanos time.Duration
		_, _ = fmt.Sscan(string(data), &nanos)
		total += nanos
	}
	return total
}
