package slow

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// applications are the scripts of `make accuracy`, and what makes each run on with a rank that holds the other up.
var applications = []struct{ name, change, arguments string }{
	{"lammps", `sed -i 's/0 6 0 6 0 6/0 12 0 12 0 12/; /^dump/d; s/^thermo .*/thermo 1000/; s/^units lj/&\nprocessors 2 1 1/; s/^run .*/balance 1 x 0.25\nrun 100000000/' in.melt`, ""},
	{"gromacs", `sed -i /nstxout/d grompp.mdp; gmx grompp`, "-nsteps -1 -dlb no"},
}

// reading is what the two ranks have measured for themselves, with meter.c.
type reading struct {
	when         time.Time
	inMPI, calls [2]float64
	// ran is the time for which the slower rank has had a core.
	ran time.Duration
}

func read(job *mpitest.Job, slower int) (r reading) {
	r.when, r.ran = time.Now(), procfs.ReadTurns(slower, slower).Ran
	for rank := range r.inMPI {
		if data, _ := os.ReadFile(filepath.Join(job.Cmd.Dir, fmt.Sprint("meter.", rank))); len(data) == 16 {
			r.inMPI[rank], r.calls[rank] = time.Duration(binary.NativeEndian.Uint64(data)).Seconds(), float64(binary.NativeEndian.Uint64(data[8:]))
		}
	}
	return r
}

// pace is how fast a job goes: by its calls, and by the slower rank's share of a core, which varies far less.
type pace struct{ calls, core float64 }

func (r reading) paceSince(before reading) pace {
	seconds := r.when.Sub(before.when).Seconds()
	return pace{(r.calls[0] - before.calls[0]) / seconds, (r.ran - before.ran).Seconds() / seconds}
}

// BenchmarkShares profiles two ranks on two cores: LAMMPS with three quarters of its atoms on one, and GROMACS with
// another process on one's core. Each profile lies between two times without one, against which its cost is measured.
func BenchmarkShares(b *testing.B) {
	b.Run("10s", func(b *testing.B) { benchmarkShares(b, 7, 10) })
	b.Run("40s", func(b *testing.B) { benchmarkShares(b, 5, 40) })
}

func benchmarkShares(b *testing.B, profiles, seconds int) {
	const pause = 6 * time.Second
	c := openMPI(b)
	for _, a := range applications {
		b.Run(a.name, func(b *testing.B) {
			inputs := b.TempDir()
			prepare := exec.Command("sh", "-ec", `. "$0"; `+a.change, mpitest.Source("accuracy/"+a.name+".sh"))
			prepare.Dir = inputs
			if r := mpitest.Run(b, prepare); r.Code != 0 {
				b.Fatal(r.Stderr)
			}
			command, err := os.ReadFile(filepath.Join(inputs, "command"))
			mpitest.Must(b, err)
			meter := []string{"env", "OMP_NUM_THREADS=1", "LD_PRELOAD=" + c.Compile(b, "slow/meter.c", "-O2", "-shared", "-fPIC")}
			job := mpitest.Start(b, c.Env(), slices.Concat([]string{"sh", "-c", `cp "$0"/* .; exec "$@"`, inputs},
				c.Command(2, slices.Concat(pinned(b), meter, strings.Fields(string(command)+a.arguments))...))...)
			job.Until("the first steps", func() bool { return read(job, 0).calls[1] > 10_000 })
			slower := job.Dump("--once").Jobs[0].Ranks[1].PID
			if a.name == "gromacs" {
				takeSecondCore(b)
			}
			alone := func() pace {
				before := read(job, slower)
				time.Sleep(pause)
				return read(job, slower).paceSince(before)
			}
			var errors, costs, lost []float64
			named, samples, earlier := 0, 0, alone()
			for range profiles {
				before := read(job, slower)
				r := profile(b, job, seconds)
				after := read(job, slower)
				during, later := after.paceSince(before), alone()
				costs = append(costs, 100*(1-2*during.calls/(earlier.calls+later.calls)))
				lost, earlier = append(lost, 100*(1-2*during.core/(earlier.core+later.core))), later
				for _, share := range r.Jobs[0].Profile.Shares {
					for rank := range share.Ranks.All() {
						own := 100 * (after.inMPI[rank] - before.inMPI[rank]) / after.when.Sub(before.when).Seconds()
						b.Logf("rank %d measures %.1f%% for itself", rank, own)
						errors, samples = append(errors, math.Abs(float64(share.Waiting)-own)), share.Samples
					}
				}
				if len(r.Warnings) > 0 && r.Warnings[0].Kind == snapshot.Imbalance && slices.Equal(r.Warnings[0].Ranks, []int{1}) {
					named++
				}
			}
			slices.Sort(errors)
			slices.Sort(costs)
			slices.Sort(lost)
			b.ReportMetric(0, "ns/op")
			for unit, value := range map[string]float64{"median-error-points": errors[len(errors)/2], "worst-error-points": slices.Max(errors), "samples": float64(samples),
				"median-%-slower": costs[profiles/2], "least-%-slower": costs[0], "most-%-slower": costs[profiles-1], "median-%-core-lost": lost[profiles/2],
				"%-named": 100 * float64(named) / float64(profiles)} {
				b.ReportMetric(value, unit)
			}
		})
	}
}
