package plugins_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// TestOtherBuildsOfTheNetworkLibraries runs random.c with a UCX or a libfabric that
// no package has, such as a debug build or the next release. PDBG_TEST_NETWORKS
// has their prefixes, with commas between, each followed by "=exact" or "=unknown".
func TestOtherBuildsOfTheNetworkLibraries(t *testing.T) {
	list := os.Getenv("PDBG_TEST_NETWORKS")
	if list == "" {
		t.Skip("set PDBG_TEST_NETWORKS")
	}
	for entry := range strings.SplitSeq(list, ",") {
		prefix, want, _ := strings.Cut(entry, "=")
		engine, libraries := "ofi-rxm", []string{"libfabric.so.1"}
		_, err := os.Stat(filepath.Join(prefix, "lib", "libucp.so.0"))
		if err == nil {
			engine, libraries = "ucx", []string{"libucm.so.0", "libucs.so.0", "libuct.so.0", "libucp.so.0"}
		}
		preload := "LD_PRELOAD="
		for _, name := range libraries {
			preload += filepath.Join(prefix, "lib", name) + " "
		}
		t.Run(filepath.Base(prefix), func(t *testing.T) {
			c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: engine}
			c.Need(t)
			job := mpitest.Start(t, envOf(c), c.Command(randomRanks, "env", preload, c.Compile(t, "queues/random.c"), "1", randomOperations)...)
			job.Await("ready", randomRanks)
			if want == "exact" {
				exactly(t, job)
				return
			}
			settled(t, job, func(seen *snapshot.Job) []string { return unknownFaults(t, job, seen) })
		})
	}
}

// unknownFaults checks that a job of random.c shows no unexpected queue, and nothing untrue.
func unknownFaults(t *testing.T, job *mpitest.Job, seen *snapshot.Job) (faults []string) {
	for i := range seen.Ranks {
		rank := &seen.Ranks[i]
		if rank.Queues.Unexpected != nil || rank.Queues.Coverage == snapshot.CoverageComplete {
			faults = append(faults, "the unexpected queue is given as known: "+rank.Queues.Note)
		}
		if rank.Queues.Coverage != snapshot.CoverageNone {
			faults = append(faults, contradictions(rank, readRecord(t, job, i))...)
		}
	}
	return faults
}
