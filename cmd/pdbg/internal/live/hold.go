package live

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/internal/base/usercache"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// heartbeatInterval is the pause between changes of a hold's file. The tracing
	// library lets its rank go after a dozen of these without one.
	heartbeatInterval = 250 * time.Millisecond
	// holdFunction is the function in which that library keeps a rank.
	holdFunction = "pdbg_hold"
	// startCommand is what the screens run first, with a hold.
	startCommand = "stop at start"
)

// Hold keeps ranks at the end of MPI_Init for as long as its file keeps
// changing, and so no longer than pdbg lives.
type Hold struct {
	// Path is the file, for the tracing library.
	Path string
	// Release lets the ranks go on. It may be called more than once.
	Release func()
}

// NewHold makes the file and starts to change it.
func NewHold() (*Hold, error) {
	path, err := usercache.Place(filepath.Join("holds", rand.Text()))
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_SYNC, 0o600)
	if err != nil {
		return nil, err
	}
	stop := make(chan struct{})
	go func() {
		defer file.Close()
		for beat := uint64(1); ; beat++ {
			_, _ = file.WriteAt(binary.LittleEndian.AppendUint64(nil, beat), 0) // if that fails, the ranks go on
			select {
			case <-stop:
				return
			case <-time.After(heartbeatInterval):
			}
		}
	}()
	return &Hold{path, sync.OnceFunc(func() {
		close(stop)
		_ = os.Remove(path) // if the file stays, the ranks go on once it stops changing
	})}, nil
}

// heldJob is a live job that has one more command, to take over from a hold.
type heldJob struct {
	*Job
	session *agent.Session
	hold    *Hold
}

func (j heldJob) Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error) {
	if line != startCommand {
		return j.Job.Command(ctx, line)
	}
	defer j.hold.Release()
	held, err := awaitStart(ctx, j.session)
	if err == nil && held.IsZero() {
		err = errors.New("no rank stopped after MPI_Init; every node must see the folder " + filepath.Dir(j.hold.Path))
	}
	if err != nil {
		return nil, at, err
	}
	// The frame below the program's innermost one is that of MPI_Init.
	for _, command := range []string{"focus " + held.String(), "halt", "down"} {
		_, _, err := j.Job.Command(ctx, command)
		if err != nil {
			_, _, _ = j.Job.Command(ctx, "detach") // the first error says more
			return nil, at, errors.Join(err, errors.New("the job goes on"))
		}
	}
	j.hold.Release()
	answer, at, err = j.Job.Command(ctx, "finish")
	return append(answer, "MPI_Init has returned. Set breakpoints, then `continue`."), at, err
}

// awaitStart returns the ranks that are held, once no rank is still starting.
func awaitStart(ctx context.Context, session *agent.Session) (held snapshot.RankSet, err error) {
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		s, err := session.Look(ctx)
		if err != nil {
			return held, err
		}
		if len(s.Jobs) > 0 {
			if held, starting := heldRanks(&s.Jobs[0]); !starting {
				return held, nil
			}
		}
		select {
		case <-ctx.Done():
			return held, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// heldRanks also reports whether some rank has not got as far as the hold.
func heldRanks(job *snapshot.Job) (held snapshot.RankSet, starting bool) {
	var ranks []int
	for i := range job.Len() {
		r := job.At(i)
		switch {
		case slices.ContainsFunc(r.Threads, func(t snapshot.Thread) bool {
			return slices.ContainsFunc(job.Frames(&t), func(f snapshot.Frame) bool { return f.Function == holdFunction })
		}):
			ranks = append(ranks, i)
		case r.State == snapshot.StateExited:
		case commlib.Unread(r), r.Phase == snapshot.PhaseBeforeInit, r.Phase == snapshot.PhaseInitializing,
			r.Call != nil && commlib.ClassOf(r.Call.Name) == commlib.Init:
			starting = true
		}
	}
	return snapshot.NewRankSet(ranks...), starting
}
