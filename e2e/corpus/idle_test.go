package corpus

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
)

// TestIdleThreadsCostNoProof hangs two ranks that have the threads of common run-times.
func TestIdleThreadsCostNoProof(t *testing.T) {
	const llvm = "LD_PRELOAD=libomp.so.5"
	for i, idle := range []struct {
		name, file, flags, env string
		// module is on the stack of a thread that is in no call, unless it is empty.
		module string
	}{
		{"OpenMP", "openmp.c", "-fopenmp", "", "libgomp"},
		{"OpenMP spinning", "openmp.c", "-fopenmp", "OMP_WAIT_POLICY=active", "libgomp"},
		{"OpenMP spinning in a region", "openmp.c", "-fopenmp -DIN_REGION", "OMP_WAIT_POLICY=active", "libgomp"},
		{"LLVM OpenMP in a region", "openmp.c", "-fopenmp -DIN_REGION", llvm, "libomp"},
		{"LLVM OpenMP spinning", "openmp.c", "-fopenmp", llvm + " KMP_BLOCKTIME=infinite", "libomp"},
		{"OpenBLAS", "blas.c", "-l:libopenblas.so.0", "OPENBLAS_NUM_THREADS=2", "libopenblas"},
		{"TBB", "tbb.cpp", "-ltbb", "", "libtbb"},
		{"TBB after MPI_Init", "tbb.cpp", "-ltbb -DTHREAD_LEVEL=MPI_THREAD_SINGLE", "", "libtbb"},
		{"jemalloc", "plain.c", "", "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=background_thread:true", "libjemalloc"},
		// The sanitizer would end MPICH 5 for a memcpy of its own.
		{"AddressSanitizer", "plain.c", "-fsanitize=address", "ASAN_OPTIONS=replace_intrin=0", ""},
		{"thread pool", "pool.cpp", "", "", "pool"},
		{"numpy", "with_numpy.py", "", "OPENBLAS_NUM_THREADS=2", "libopenblas"},
	} {
		configs, isPython := allConfigs(t), filepath.Ext(idle.file) == ".py"
		if isPython {
			configs = openMPI(t) // the system's Python has numpy
		}
		i += seed.Turn(2 * len(configs))
		if !mpitest.Full() && i%2 == 0 {
			continue
		}
		if !mpitest.Full() {
			configs = configs[i/2%len(configs):][:1]
		}
		t.Run(idle.name, func(t *testing.T) {
			mpitest.Each(t, configs, func(t *testing.T, c mpitest.Config) {
				command := append([]string{"env"}, strings.Fields(idle.env)...)
				mpitest.NeedPreloads(t, command)
				if isPython {
					mpitest.NeedNumPyOnOpenBLAS(t)
					command = slices.Concat(command, c.Python(t), []string{"-B", mpitest.Source("idle/" + idle.file)})
				} else {
					command = append(command, c.Compile(t, "idle/"+idle.file, append(strings.Fields(idle.flags), mpitest.SharedCodeFlag(t, "idle"))...))
				}
				job := c.Start(t, 2, command...)
				job.Await("ready", 2)
				// Workers spin for a moment before they sleep.
				s := job.Dump()
				for try := 0; try < 2 && s.Verdict != snapshot.Deadlock; try++ {
					s = job.Dump()
				}
				if s.Verdict != snapshot.Deadlock || s.Findings[0].Kind != snapshot.Cycle {
					t.Fatalf("want a proven cycle; got\n%s", report(s))
				}
				if j := &s.Jobs[0]; idle.module != "" && !hasBystanderIn(j, idle.module) {
					t.Errorf("no thread outside MPI is in %s:\n%s", idle.module, report(s))
				}
				record(t, "idle", idle.name, c, s)
			})
		})
	}
}

func hasBystanderIn(job *snapshot.Job, module string) bool {
	return slices.ContainsFunc(job.Ranks[0].Threads, func(t snapshot.Thread) bool {
		return t.Call == nil && slices.ContainsFunc(job.Frames(&t), func(f snapshot.Frame) bool { return strings.HasPrefix(f.Module, module) })
	})
}
