package alone

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// What the log says of a rank once pdbg has settled how to watch it.
const tracing, notTracing = `msg="tracing a rank"`, "may inspect or debug its own threads"

// wantUnnoticed runs a program of two ranks alone, and then under pdbg once that watches both.
func wantUnnoticed(t *testing.T, c mpitest.Config, flags, watched string, program []string) {
	alone := c.Start(t, 2, program...)
	touch(t, alone, "go")
	alone.Wait()
	env := append(c.Env(), "XDG_CACHE_HOME="+mpitest.Cache())
	under := run(t, env, append([]string{"--hang-after", "1h"}, strings.Fields(flags)...), c.Command(2, program...))
	pids(under.Job, 2)
	under.awaitLog(watched, 2)
	touch(t, under.Job, "go")
	wantSame(t, alone, under.Job)
	if s := under.outcome(0, snapshot.Finished); len(s.Warnings)+len(s.Jobs[0].Notes) > 0 || strings.Contains(under.Stderr.String(), "pdbg:") {
		t.Errorf("warnings %+v, notes %q\n%s", s.Warnings, s.Jobs[0].Notes, &under.Stderr)
	}
}

func TestAJobCannotTell(t *testing.T) {
	for _, flags := range mpitest.Sample(t, 2, []string{"", "--trace", "--check"}) {
		t.Run("run "+flags, func(t *testing.T) {
			mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
				senses := "tracer attach children resize suspend faults"
				if flags != "--check" { // the watch gives way to so many signals, and the checks' results are then unread
					senses += " credentials"
				}
				if c.Family == mpitest.OpenMPI { // Hydra may kill a rank that has become another program
					senses += " replace"
				}
				for _, cases := range mpitest.Sample(t, 1, []string{senses, "tracer outlive"}) {
					wantUnnoticed(t, c, flags, tracing, append(correct(t, c, "senses.c"), strings.Fields(cases)...))
				}
			})
		})
	}
}

func TestAJobThatInspectsItsThreadsIsNotTracedAtAll(t *testing.T) {
	mpitest.NeedPrograms(t, "gdb")
	c := configs(t)[0]
	for _, flag := range []string{"-DSTATUS", "-DDEBUGGER"}[:mpitest.Rounds(1, 2)] {
		wantUnnoticed(t, c, "", notTracing, correct(t, c, "inspects.c", flag))
	}
}

func TestTestSuitesPass(t *testing.T) {
	suites := [][]string{
		{"doctest/doctest.h", "-DDOCTEST"},
		{"catch2/catch.hpp", "-DCATCH2"},
		{"gtest/gtest.h", "-DGTEST", "-lgtest"},
		{"boost/test/unit_test.hpp", "-DBOOST", "-lboost_unit_test_framework"},
	}
	for _, suite := range suites[:mpitest.Rounds(1, len(suites))] { // the others are slow to compile
		t.Run(suite[0], func(t *testing.T) {
			_, err := os.Stat("/usr/include/" + suite[0])
			mpitest.Need(t, err == nil, suite[0])
			c := configs(t)[0]
			wantUnnoticed(t, c, "", tracing, correct(t, c, "suite.cpp", slices.Concat(suite[1:], []string{"-O0"})...))
		})
	}
}

func TestSessionsNeedNoFinalize(t *testing.T) {
	for _, build := range mpitest.Sample(t, 1, []string{"openmpi-5", "mpich-5"}) {
		for _, flags := range mpitest.Sample(t, 1, []string{"", "--catch-all"}) {
			t.Run(build+flags, func(t *testing.T) {
				c := only(t, build)
				wantUnnoticed(t, c, flags, tracing, correct(t, c, "sessions.c"))
			})
		}
	}
}
