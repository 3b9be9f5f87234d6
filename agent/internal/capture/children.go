package capture

import (
	"regexp"
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file follows a thread into the processes that it waits for.

const (
	mostChildren    = 16
	mostGenerations = 3
	mostChildFrames = 32
	// startUp is the age under which a child is taken to be starting.
	startUp = time.Second
)

var (
	// waitsForWorkers matches the files of Python in which a thread waits for child processes.
	waitsForWorkers = regexp.MustCompile(`/(multiprocessing/|concurrent/futures/|subprocess\.py$|joblib/)`)
	housekeeper     = regexp.MustCompile(`/resource_tracker\.py$`)
	bootstrap       = regexp.MustCompile(`/multiprocessing/spawn\.py:prepare$`)
)

// awaitedChildren returns those that a thread with a blocker waits for.
func (r *Rank) awaitedChildren(b *snapshot.Blocker, frames []snapshot.Frame) []int {
	inPool := slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return waitsForWorkers.MatchString(f.File) })
	switch {
	case b.Kind == snapshot.BlockerChild && b.PID != 0:
		return []int{b.PID}
	case b.Kind == snapshot.BlockerChild, b.Kind == snapshot.BlockerLoader, inPool:
		return procfs.Children(r.Process.PID)
	case b.Kind == snapshot.BlockerPipe || b.Kind == snapshot.BlockerSocket:
		for pid, generation := b.PID, 0; pid > 1 && generation < mostGenerations; generation++ {
			stat, _ := procfs.ReadStat(procfs.Path(pid, "stat")) // one that has gone has no parent
			if stat.Parent == r.Process.PID {
				return []int{pid}
			}
			pid = stat.Parent
		}
	}
	return nil
}

// children looks at the processes that the main thread waits for, and at those that they wait for.
func (r *Rank) children(t *snapshot.Thread, frames []snapshot.Frame) (children []snapshot.Child) {
	if t.ID != r.Process.PID || t.Blocker == nil || r.generation == mostGenerations {
		return nil
	}
	for _, pid := range r.awaitedChildren(t.Blocker, frames) {
		if len(children) >= mostChildren {
			return children[:mostChildren]
		}
		children = append(children, r.lookAtChild(pid)...)
	}
	return children
}

func (r *Rank) lookAtChild(pid int) []snapshot.Child {
	stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
	child := snapshot.Child{PID: pid, Command: procfs.Command(pid), Forked: stat.Forked, Starting: err == nil && procfs.Age(stat) < startUp}
	if r.generation > 0 {
		child.Parent = r.Process.PID
	}
	opened, err := Open(pid, 0, 1, r.host)
	if err != nil {
		return []snapshot.Child{child}
	}
	opened.NoWatchpoints, opened.generation = true, r.generation+1
	part, err := opened.look()
	if err != nil {
		return []snapshot.Child{child}
	}
	main := &part.Ranks[0].Threads[0]
	for _, t := range part.Ranks[0].Threads {
		child.CPUMicros += t.CPUMicros
	}
	child.State, child.Call, child.Blocker = main.State, main.Call, main.Blocker
	for _, f := range part.Frames(main) {
		if housekeeper.MatchString(f.File) {
			return nil
		}
		child.Starting = child.Starting || bootstrap.MatchString(f.File+":"+f.Function)
		if commlib.IsUsers(f) && len(child.Frames) < mostChildFrames || len(child.Frames) < mostChildFrames/2 {
			child.Frames = append(child.Frames, f)
		}
	}
	return append([]snapshot.Child{child}, main.Processes()...)
}
