package capture

import (
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file adds to a live rank's entry what could change it from outside its waits.

// networkCard matches the devices of InfiniBand, RoCE, EFA, Slingshot and Omni-Path.
var networkCard = regexp.MustCompile(`^/dev/(infiniband/|cxi|hfi1|ipath|kgni)`)

func (r *Rank) noteSurroundings(rank *snapshot.Rank) {
	rank.Signals, rank.Hook = r.readSignals(), r.code().hook
	rank.RDMA = slices.ContainsFunc(r.Process.Devices(), networkCard.MatchString)
	r.stoodStill = r.lastDigest != nil && *r.lastDigest == rank.Progress
	if r.stoodStill {
		rank.MissedThreads += procfs.MemorySharers(r.Process.PID)
		rank.Limits = r.limits(symptoms{errors: []unix.Errno{r.Process.Errno(r.threadPointer)}})
	}
	r.lastDigest = new(rank.Progress)
	// A frozen thread seems to sleep, or to wait for I/O.
	if (rank.State == snapshot.StateSleeping || rank.State == snapshot.StateIO) && procfs.Frozen(r.Process.PID) {
		rank.State, rank.Frozen = snapshot.StateStopped, true
	}
}

// StoodStill reports whether the last two looks found the same digest.
func (r *Rank) StoodStill() bool { return r.stoodStill }

// expiryIsFatal reports whether an error in a thread's call would end the job.
func (r *Rank) expiryIsFatal(v *attach.View, t *attach.Thread) bool {
	p := r.Process
	if t.ID != p.PID || len(t.Script) == 0 || r.Wrapped || commlib.MayRestart(p.Getenv) {
		return false
	}
	for i, f := range t.Script {
		if p.ScriptMayCatch(t, i, v.Memory) && !commlib.Rethrows(f) {
			return false
		}
	}
	return true
}
