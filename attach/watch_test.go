package attach

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// childOnEveryThread makes each idle thread of this process a parent, as the
// one that starts a launcher is.
func childOnEveryThread(t *testing.T) []*exec.Cmd {
	threads, err := procfs.IDs(procfs.Path(os.Getpid(), "task"))
	mpitest.Must(t, err)
	children := make([]*exec.Cmd, len(threads)+4)
	var started, unlocked sync.WaitGroup
	started.Add(len(children))
	for i := range children {
		children[i] = exec.Command("sleep", "600")
		unlocked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			if err := children[i].Start(); err != nil {
				t.Error(err)
			}
			started.Done()
			started.Wait()
		})
	}
	unlocked.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return children
}

func TestWatchLeavesChildrenToTheirOwners(t *testing.T) {
	job, p := startRestless(t, "recurse")
	children := childOnEveryThread(t)
	watch, err := p.Watch(func(Death) {})
	mpitest.Must(t, err)
	defer watch.Close()
	for _, child := range children {
		mpitest.Must(t, child.Process.Kill())
		job.Until("a child to die", func() bool {
			stat, err := procfs.ReadStat(procfs.Path(child.Process.Pid, "stat"))
			return err != nil || stat.State() == snapshot.StateExited
		})
	}
	for range 2 { // the watch takes its news between them
		_, err := p.Look(func(*View) {})
		mpitest.Must(t, err)
	}
	for _, child := range children {
		if err := child.Wait(); child.ProcessState == nil {
			t.Errorf("a child's status is lost: %v", err)
		}
	}
}
