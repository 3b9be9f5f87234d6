package proof

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Class is what the looks say about every one of some ranks: those of one classes.Class that
// have the same stacks and came out alike. Like that, it has no field in which they may differ.
// The fields that are not described are as in Rank.
type Class struct {
	*classes.Class
	Role           Role
	Waits          []ClassWait
	Moved, Blocked bool
	HasSleeper     bool
	Doubt          Doubt
	// Stacks has the Stack of each thread.
	Stacks []int
	// WorkerSyscall is the system call that the Worker is asleep in, if any.
	WorkerSyscall string

	// These are what the functions and fields of the same names say of each of the ranks.
	isCounted, hasMessages, hasMatched, losesPackets, misplaced bool
	blockedOn                                                   int
	pendingDoubt, handlerDoubt                                  Doubt
	signals, signalsBefore                                      *snapshot.Signals
}

// ClassWait is a Wait with the numbers of its operations in their place.
type ClassWait struct {
	Call  *classes.Call
	Class commlib.Class
	Stack int

	Sends, Receives, Probes, Collectives, Internal int
	// SynchronousSends are among Sends.
	SynchronousSends int
	// FirstCollective is the first of Collectives.
	FirstCollective CollectiveKey
}

// Len returns the number of things awaited.
func (w *ClassWait) Len() int { return w.Sends + w.Receives + w.Probes + w.Collectives + w.Internal }

// classOfRank returns the class of an assessed rank. It may use only what the rank's
// classes.Class and appendKey fix.
func (a *Analysis) classOfRank(rank int, r *Rank) Class {
	c := Class{
		Class: a.table.Class(rank), Role: r.Role, Moved: r.Moved, Blocked: r.Blocked, HasSleeper: r.Sleeper != nil, Doubt: r.Doubt,
		isCounted: isCounted(r.Rank), hasMessages: hasMessages(r), hasMatched: hasMatched(r), losesPackets: losesPackets(r), misplaced: r.misplaced,
		blockedOn: a.BlockedOn(r), pendingDoubt: pendingDoubt(r), handlerDoubt: handlerDoubt(r),
		signals: r.Signals, signalsBefore: r.signalsBefore,
	}
	for i := range r.Threads {
		c.Stacks = append(c.Stacks, r.Threads[i].Stack)
	}
	if r.Worker != nil {
		c.WorkerSyscall = r.Worker.Syscall
	}
	for i := range r.Waits {
		c.Waits = append(c.Waits, classOfWait(&r.Waits[i]))
	}
	return c
}

func classOfWait(w *Wait) ClassWait {
	c := ClassWait{Call: classes.CallOf(w.Call), Class: w.Class, Stack: w.Stack,
		Sends: len(w.Sends), Receives: len(w.Receives), Probes: len(w.Probes), Collectives: len(w.Collectives), Internal: len(w.Internal)}
	for _, op := range w.Sends {
		if op.Mode == snapshot.ModeSynchronous {
			c.SynchronousSends++
		}
	}
	if len(w.Collectives) > 0 {
		c.FirstCollective = CollectiveKey{w.Collectives[0].Name, w.Collectives[0].CommID}
	}
	return c
}

// CountsOnNoBuffering reports whether the ranks wait for a standard send of which only the trace tells.
func (c *Class) CountsOnNoBuffering() bool {
	return c.isCounted && slices.ContainsFunc(c.Waits, func(w ClassWait) bool { return w.Sends > w.SynchronousSends })
}
