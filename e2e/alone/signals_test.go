package alone

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestEachSignalArrivesOnce(t *testing.T) {
	const realTime = syscall.Signal(36)
	program := correct(t, configs(t)[0], "counts_signals.c")
	type sending struct {
		name    string
		signal  syscall.Signal
		toGroup bool
		// before stands before pdbg, and wrapper before the program.
		before, wrapper string
	}
	for _, s := range mpitest.Sample(t, 4, []sending{
		{name: "SIGTERM to pdbg", signal: syscall.SIGTERM},
		{name: "SIGTERM to the group", signal: syscall.SIGTERM, toGroup: true},
		{name: "SIGINT to pdbg", signal: syscall.SIGINT},
		{name: "SIGHUP to the group", signal: syscall.SIGHUP, toGroup: true},
		{name: "SIGUSR1 to the group", signal: syscall.SIGUSR1, toGroup: true},
		{name: "SIGALRM to pdbg", signal: syscall.SIGALRM},
		{name: "a real-time signal to pdbg", signal: realTime},
		{name: "a real-time signal to the group", signal: realTime, toGroup: true},
		{name: "to the group, which the command has left", signal: syscall.SIGINT, toGroup: true, wrapper: "setsid"},
		{name: "to the group, under a memory limit", signal: syscall.SIGTERM, toGroup: true, before: "prlimit --as=8000000000"},
		{name: "to pdbg, under a memory limit", signal: syscall.SIGTERM, before: "prlimit --as=8000000000"},
	}) {
		t.Run(s.name, func(t *testing.T) {
			argv := slices.Concat([]string{"setsid", "env", "--default-signal"}, strings.Fields(s.before),
				[]string{mpitest.Binary(t), "run", "--log", "log", "--"}, strings.Fields(s.wrapper), program)
			job := supervised{mpitest.Start(t, os.Environ(), argv...), t}
			job.Await("ready", 1)
			if s.toGroup {
				mpitest.Must(t, syscall.Kill(-job.Cmd.Process.Pid, s.signal))
			} else {
				job.Signal(job.Cmd.Process.Pid, s.signal)
			}
			wantOnce(t, job, s.signal)
		})
	}
}

// wantOnce ends counts_signals.c once pdbg has dealt with a signal.
func wantOnce(t *testing.T, job supervised, sig syscall.Signal) {
	job.awaitLog(" a signal ", 1)
	job.Await("got a signal", 1)
	touch(t, job.Job, "go")
	if want := fmt.Sprintf("signal %d came 1 times", sig); job.Wait() != 0 || !strings.Contains(job.Stdout.String(), want) {
		t.Errorf("exit code %d\n%s%s", job.Wait(), &job.Stdout, &job.Stderr)
	}
}

func TestCtrlCArrivesOnce(t *testing.T) {
	mpitest.NeedPrograms(t, "script", "mkfifo")
	keys := t.TempDir() + "/keys"
	mpitest.Must(t, exec.Command("mkfifo", keys).Run())
	keyboard, err := os.OpenFile(keys, os.O_RDWR, 0)
	mpitest.Must(t, err)
	defer keyboard.Close()
	command := fmt.Sprintf("exec %s run --log log -- %s", mpitest.Binary(t), correct(t, configs(t)[0], "counts_signals.c")[0])
	job := supervised{mpitest.Start(t, os.Environ(), "sh", "-c", `exec env --default-signal script -qec "$0" /dev/null <"$1"`, command, keys), t}
	job.Await("ready", 1)
	_, err = keyboard.WriteString("\x03")
	mpitest.Must(t, err)
	wantOnce(t, job, syscall.SIGINT)
}
