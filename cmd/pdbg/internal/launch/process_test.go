package launch

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func start(t *testing.T, argv ...string) *Process {
	p, err := Command{Argv: argv, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}.Start()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestStatusIsTheShells(t *testing.T) {
	exits := start(t, "sh", "-c", "exit 9")
	<-exits.Done()
	if status, sig := exits.Status(); status != 9 || sig != 0 {
		t.Errorf("an exit gave %d and %v", status, sig)
	}

	sleeps := start(t, "sleep", "60")
	if sleeps.EndsWithin(0) {
		t.Error("it has ended already")
	}
	sleeps.Forward(Caught{Signal: syscall.SIGTERM})
	<-sleeps.Done()
	if status, sig := sleeps.Status(); status != 143 || sig != syscall.SIGTERM {
		t.Errorf("a signal gave %d and %v", status, sig)
	}
}

func TestACommandThatCannotStart(t *testing.T) {
	for _, name := range []string{"no-such-mpirun", "/nonexistent/mpirun", t.TempDir()} {
		_, err := Command{Argv: []string{name}}.Start()
		if err == nil || !strings.Contains(err.Error(), "cannot start the job") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
