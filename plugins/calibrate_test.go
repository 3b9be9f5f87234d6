package plugins_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestCalibratedLayoutsAreExact(t *testing.T) {
	useCompilers(t)
	// ob1 has nothing to calibrate.
	mpitest.EachOf(t, 1, slices.DeleteFunc(matching(t), func(c mpitest.Config) bool { return c.Engine == "ob1" }), func(t *testing.T, c mpitest.Config) {
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		t.Setenv("PDBG_LAYOUT", "calibration")
		env := c.Env()
		if c.Prefix != "" {
			env = append(env, "LD_RUN_PATH="+c.Prefix+"/lib")
		}
		doctor := mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), "doctor", "--calibrate", "--"}, c.Command(2))...)
		if doctor.Wait() != 0 || !strings.Contains(doctor.Stdout.String(), "saved") {
			t.Fatalf("%s%s", &doctor.Stdout, &doctor.Stderr)
		}
		seen := exactly(t, start(t, c, randomRanks, "random.c", seeds()[0], randomOperations))
		if got := seen.Ranks[0].Queues.Layout; got != "calibration" {
			t.Errorf("the layout came from %q", got)
		}
	})
}

func TestCalibrationPassesWhereLargeSendsFinishEarly(t *testing.T) {
	mpitest.OnlyInFull(t)
	useCompilers(t)
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: "ofi"}
	c.Need(t)
	env := append(c.Env(), "XDG_CACHE_HOME="+t.TempDir(), "LD_RUN_PATH="+c.Prefix+"/lib")
	doctor := mpitest.Start(t, env, slices.Concat([]string{mpitest.Binary(t), "doctor", "--calibrate", "--"}, c.Command(2))...)
	if doctor.Wait() != 0 || !strings.Contains(doctor.Stdout.String(), "job 2: the sends, receives and unexpected messages were read exactly") {
		t.Errorf("%s%s", &doctor.Stdout, &doctor.Stderr)
	}
}

func TestCalibrationSaysWhyAJobDidNotRun(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0]
	doctor := mpitest.Start(t, append(c.Env(), "OMPI_CC=gcc"), slices.Concat([]string{mpitest.Binary(t), "doctor", "--calibrate", "--"}, c.Command(1))...)
	if doctor.Wait() != 125 || !strings.Contains(doctor.Stderr.String(), "even number of ranks") {
		t.Errorf("status %d: %s", doctor.Wait(), &doctor.Stderr)
	}
}
