package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// BenchmarkTracingCost times a rank that does nothing but raise signals or start
// threads, which stop a traced process, alone and under `pdbg run`.
func BenchmarkTracingCost(b *testing.B) {
	c := mpitest.Configs(b, mpitest.OpenMPI, "ob1")[0]
	for _, flood := range [][]string{{"signals", "500000"}, {"threads", "50000"}} {
		b.Run(flood[0], func(b *testing.B) {
			plain := c.Command(1, append([]string{c.Compile(b, "looks/sensitive.c", "-pthread")}, flood...)...)
			seconds := func(prefix ...string) float64 {
				return median(3, func() (s float64) {
					job := mpitest.Start(b, c.Env(), slices.Concat(prefix, plain)...)
					job.Await("ready", 1)
					time.Sleep(300 * time.Millisecond) // for tracing to begin
					mpitest.Must(b, os.WriteFile(filepath.Join(job.Cmd.Dir, "go"), nil, 0o644))
					job.Wait()
					_, result, _ := strings.Cut(job.Stdout.String(), "seconds ")
					_, err := fmt.Sscan(result, &s)
					mpitest.Must(b, err)
					return s
				})
			}
			alone := seconds()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(alone, "alone-s")
			b.ReportMetric(seconds(mpitest.Binary(b), "run", "--")/alone, "x-under-run")
		})
	}
}
