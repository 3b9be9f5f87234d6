package cluster

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestStopAtStartAcrossNodes(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.NeedPrograms(t, "tmux")
	b, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSSH()
	tmux := func(args ...string) mpitest.Result {
		return c.run(login, append([]string{"tmux", "-f", os.DevNull, "-S", c.dir + "/tmux"}, args...)...)
	}
	sees := func(text string) {
		t.Helper()
		for deadline := time.Now().Add(mpitest.Timeout); ; time.Sleep(100 * time.Millisecond) {
			if screen := tmux("capture-pane", "-p").Stdout; strings.Contains(screen, text) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%q is not on the screen:\n%s", text, screen)
			}
		}
	}
	settings := slices.DeleteFunc(env, func(entry string) bool {
		return !strings.HasPrefix(entry, "OMPI_") && !strings.HasPrefix(entry, "PRTE_")
	})
	tmux(slices.Concat([]string{"new-session", "-d", "sh", "-c", `"$@"; echo "exit status $?"; sleep 600`, "sh", "env", "XDG_CACHE_HOME=" + mpitest.Cache(), "OMPI_CC=gcc"},
		settings, []string{mpitest.Binary(t), "run", "--tui", "--stop-at-start", "--"}, spread(b, b.Compile(t, "debug/relax.c", "-O0")))...)
	sees("ranks 0-3  stopped in main")
	tmux("send-keys", "break iterate; continue; print round", "Enter")
	sees("round = 0  (ranks 0-3)")
	tmux("send-keys", "continue", "Enter", "Tab", "6")
	sees("ranks 0-3 last started collective 2, MPI_Bcast")
	c.write("stop", "")
	tmux("send-keys", "q")
	sees("correct\nexit status 0")
}
