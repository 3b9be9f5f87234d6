package debugger

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const driver, kernel = "debug/driver.py", "debug/kernel.c"

func TestPythonAndItsLibrary(t *testing.T) {
	c := openMPI(t)
	mpitest.Need(t, exec.Command(systemPython, "-c", "import mpi4py, numpy").Run() == nil, "the system's mpi4py and NumPy")
	job := c.Start(t, 2, systemPython, mpitest.Source(driver), c.Compile(t, kernel, "-O0", "-shared", "-fPIC"), "mpi")
	job.Await("ready", 2)
	session, result := openSession(t, job), placeOf(t, kernel, "RESULT")
	commands := console.New(session)
	runAll(t, commands, "break "+result)
	touch(t, job, "load")
	if got := strings.Join(commands.Run(t.Context(), "continue").Lines, "\n"); !strings.Contains(got, "ranks 0-1  stopped in triangle  "+result) {
		t.Errorf("continue gave\n%s", got)
	}
	session.Close()
	script(t, job, "break "+result, "continue", "print total => = 45 (ranks 0-1)", "bt => advance "+placeOf(t, driver, "# CALL"),
		"delete", "break clock_nanosleep if count == 10", "continue => ranks 0-1 stopped in advance",
		"print field => field[7][20] is NaN on rank 1, but 1 on rank 0", "print field[7, 19] * SCALE + len(field) => = 42.5",
		`print options["tolerance"] => = 0.001`, "next => ERROR ranks 0-1: lines of Python cannot be stepped",
		"break driver.py:3 => ERROR ranks 0-1: a line of Python takes no breakpoint")
	agreeWithGDB(t, job, result, "total", "n")
}

func TestLocalsOfEachPython(t *testing.T) {
	for _, version := range []string{"3.9", "3.10", "3.11", "3.12", "3.13", "3.14"} {
		t.Run(version, func(t *testing.T) {
			python := filepath.Join(mpitest.Cache(), "python", version, "bin", "python3")
			mpitest.NeedPrograms(t, python)
			job := mpitest.Start(t, nil, python, mpitest.Source(driver), "", "")
			job.Await("ready", 1)
			ranks := controller.New([]controller.Target{{PID: job.Cmd.Process.Pid}})
			defer ranks.Close()
			var got string
			for _, request := range []control.Request{{Op: control.Locals}, {Op: control.Print, Text: "SCALE"},
				{Op: control.Print, Text: "MESHES[0].name"}, {Op: control.Print, Text: "MESHES[1].cells"}} {
				request.Ranks = snapshot.NewRankSet(0)
				replies, err := ranks.Do(t.Context(), request)
				mpitest.Must(t, err)
				for _, v := range replies[0].Values {
					got += fmt.Sprintf("%s=%s%s; ", v.Name, v.Text, v.Error)
				}
				got += replies[0].Error
			}
			const want = `count=10; name="Ω"; plain={None, True, -3, 1180591620717411303424, 0.5, (0, 1), {"ab", {4}}}; options={["tolerance"] = 0.001, [7] = "süd"}; SCALE=2.5; ` +
				`MESHES[0].name="coarse"; MESHES[1].cells=64; `
			if got != want {
				t.Errorf(" got %s\nwant %s", got, want)
			}
		})
	}
}

func TestFreeThreadedPythonIsRefusedByName(t *testing.T) {
	mpitest.OnlyInFull(t)
	python := filepath.Join(mpitest.Cache(), "python", "3.14t", "bin", "python3")
	mpitest.NeedPrograms(t, python)
	job := mpitest.Start(t, nil, python, mpitest.Source(driver), "", "")
	job.Await("ready", 1)
	ranks := controller.New([]controller.Target{{PID: job.Cmd.Process.Pid}})
	defer ranks.Close()
	for _, request := range []control.Request{{Op: control.Locals}, {Op: control.Print, Text: "SCALE"}} {
		request.Ranks = snapshot.NewRankSet(0)
		if replies, err := ranks.Do(t.Context(), request); err != nil || !strings.Contains(replies[0].Error, "free-threaded") {
			t.Errorf("%s gave %+v, %v", request.Op, replies, err)
		}
	}
}
