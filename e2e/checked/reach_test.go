package checked

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// anyLibrary is one that every machine has, and that does nothing when it is preloaded.
const anyLibrary = "libm.so.6"

func TestUsersOwnPreloadKeepsTheChecks(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		ways := [][]string{{"-x", "LD_PRELOAD=" + anyLibrary}, {"env", "LD_PRELOAD=" + anyLibrary}}
		if c.Family == mpitest.MPICH {
			ways[0] = []string{"-genv", "LD_PRELOAD", anyLibrary}
			ways = append(ways, []string{"-env", "LD_PRELOAD=" + anyLibrary})
		}
		for _, way := range mpitest.Sample(t, 1, ways) {
			show := script(t, `echo "preloaded $LD_PRELOAD"; exec "$@"`)
			o := check(t, c, c.Command(2, append(way, show, c.Compile(t, reduceSource), "fault")...))
			o.wantPrinted(t, "preloaded "+anyLibrary+":", 2)
			o.wantFault(t, reduceSource)
		}
	})
}

func TestRanksWithoutTheLibrary(t *testing.T) {
	cases := []struct{ name, wrapper, says string }{
		{"rank 1", `[ $rank = 1 ] && unset LD_PRELOAD`, "rank 1 did not call MPI_Init through the tracing library"},
		{"rank 0", `[ $rank = 0 ] && export LD_PRELOAD=` + anyLibrary, "rank 0 did not call"},
		{"the flag", `[ $rank = 0 ] || unset PDBG_CHECK`, "ranks 1-2 did not call"},
		{"the folder", `[ $rank = 2 ] && export PDBG_CHECK=/nonexistent`, "rank 2 did not call"},
		{"all ranks", `unset LD_PRELOAD`, "--check did not run"},
	}
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		for _, lack := range mpitest.Sample(t, 2, cases) {
			t.Run(lack.name, func(t *testing.T) {
				wrapper := script(t, "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}\n"+lack.wrapper+"\nexec \"$@\"")
				o := check(t, c, c.Command(3, wrapper, c.Compile(t, reduceSource)))
				o.wantPrinted(t, "has 1", 3)
				o.wantUnchecked(t, lack.says)
				if xml := mpitest.Pdbg(t, "report", "--format", "junit", o.saved).Stdout; !strings.Contains(xml, `<failure type="unchecked"`) {
					t.Errorf("the JUnit report does not fail:\n%s", xml)
				}
			})
		}
	})
}

// Rank 0 of one job and rank 1 of another must not be taken for a whole job.
func TestJobsSideBySideHoldTheirOwnRollCalls(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		wrapper := script(t, `[ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} = $1 ] && unset LD_PRELOAD; exec $2`)
		job := func(lacking string) string {
			return "TMPDIR=$(mktemp -d) " + strings.Join(c.Command(2, wrapper, lacking, c.Compile(t, reduceSource)), " ")
		}
		o := check(t, c, []string{script(t, job("0")+" &\n"+job("1")+"\nwait")})
		o.wantPrinted(t, "has 1", 4)
		if o.Code != 123 || !strings.Contains(o.Stderr, "rank 0 did not call") || !strings.Contains(o.Stderr, "rank 1 did not call") {
			t.Errorf("exit code %d:\n%s", o.Code, o.Stderr)
		}
	})
}

func TestJobsInTurnAreAllChecked(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		job := strings.Join(c.Command(2, c.Compile(t, reduceSource)), " ")
		check(t, c, []string{script(t, job+"\n"+job+"\n"+job+" fault")}).wantFault(t, reduceSource)
	})
}

func TestLaunchOfAnotherProgramNeedsNoCheck(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		other, job := strings.Join(c.Command(2, "sleep", "1"), " "), strings.Join(c.Command(2, c.Compile(t, reduceSource)), " ")
		check(t, c, []string{script(t, other+"\n"+job)}).wantSuccess(t)
	})
}

func TestOwnPreloadOfOneProgramOfACommand(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, openMPIs(t), func(t *testing.T, c mpitest.Config) {
		show, program := script(t, `echo "$OMPI_COMM_WORLD_RANK preloaded $LD_PRELOAD"; exec "$@"`), c.Compile(t, reduceSource)
		o := check(t, c, c.Command(1, show, program, ":", "-x", "LD_PRELOAD="+anyLibrary, "-n", "1", show, program, "fault"))
		o.wantPrinted(t, "1 preloaded "+anyLibrary+":", 1)
		o.wantFault(t, reduceSource)
	})
}

func TestCommandWithoutRanksFails(t *testing.T) {
	check(t, openMPIs(t)[0], []string{"true"}).wantUnchecked(t, "no rank called MPI_Init")
}

func TestResultsThatWereNotReadFail(t *testing.T) {
	mpitest.OnlyInFull(t)
	c := openMPIs(t)[0]
	run(t, c, []string{"--check", "--no-catch"}, nil, c.Command(2, c.Compile(t, reduceSource), "fault")).wantUnchecked(t, "were not read from ranks 0-1")
}

func TestSpawnedRanksWithoutTheLibrary(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, openMPIs(t), func(t *testing.T, c mpitest.Config) {
		o := check(t, c, c.Command(1, c.Compile(t, "checked/spawn.c")), "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
		o.wantPrinted(t, "the sum is 2", 1)
		// pdbg need not have seen so short a job.
		if o.Code != 0 {
			o.wantUnchecked(t, "rank 0 did not call")
		}
	})
}

// Open MPI 4 refuses -x beside mca_base_env_list.
func TestOpenMPIsListOfVariables(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, openMPIs(t), func(t *testing.T, c mpitest.Config) {
		program, home := c.Compile(t, reduceSource), t.TempDir()
		show := script(t, `echo "own is $OWN"; exec "$@"`)
		mpitest.Must(t, os.Mkdir(filepath.Join(home, ".openmpi"), 0o700))
		mpitest.Must(t, os.WriteFile(filepath.Join(home, ".openmpi", "mca-params.conf"), []byte("mca_base_env_list = OWN=a:b\n"), 0o600))
		for _, way := range []struct {
			name            string
			flags, settings []string
		}{
			{name: "a list in the environment", settings: []string{"OMPI_MCA_mca_base_env_list=OWN=a:b;LD_PRELOAD=" + anyLibrary}},
			{name: "a list in the command", flags: []string{"--mca", "mca_base_env_list", "OWN=a:b"}},
			{name: "a list in a file", settings: []string{"HOME=" + home}},
		} {
			t.Run(way.name, func(t *testing.T) {
				o := check(t, c, slices.Concat(c.Launcher(), way.flags, []string{"-n", "2", show, program, "fault"}), way.settings...)
				o.wantPrinted(t, "own is a:b", 2)
				o.wantFault(t, reduceSource)
			})
		}
	})
}

func TestSidesOfABridgeHaveDifferentParents(t *testing.T) {
	for _, c := range mpitest.Sample(t, 1, []mpitest.Config{{Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}, {Build: mpitest.NewBuild("openmpi-5"), Engine: "ob1"}}) {
		t.Run(c.String(), func(t *testing.T) {
			c.Need(t)
			o := check(t, c, c.Command(2, c.Compile(t, "checked/bridge.c"), "session"))
			o.wantPrinted(t, "has 3", 4)
			o.wantSuccess(t)
		})
	}
}

// Intel MPI 2021.9 to 2021.15 has such calls, and says that it is MPI 3.
func TestLargeCountsUnderAHeaderOfMPI3(t *testing.T) {
	mpitest.OnlyInFull(t)
	c, dir := mpichs(t)[0], t.TempDir()
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "mpi.h"), []byte("#include_next <mpi.h>\n#undef MPI_VERSION\n#define MPI_VERSION 3\n"), 0o600))
	mpicc := script(t, fmt.Sprintf(`exec %s -I%s "$@"`, c.Tool("mpicc"), dir))
	run(t, c, []string{"--check", "--mpicc", mpicc}, []string{"XDG_CACHE_HOME=" + dir}, c.Command(2, c.Compile(t, "checked/large_count.c"))).wantSuccess(t)
}
