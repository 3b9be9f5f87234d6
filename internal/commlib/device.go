package commlib

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// This file is about libraries whose operations run on a GPU.

// OnDevice reports whether the library's calls only launch its operations, which a GPU then runs.
func (l *Library) OnDevice() bool { return l.DeviceCallName != nil }

// findDeviceCall looks at a stack that is in no other library's call. It finds the outermost function that
// may wait for what a library has launched, or else that the thread is that library's own.
func (s *Stack) findDeviceCall(l *Loaded) {
	if !slices.ContainsFunc(s.Frames, func(f SortedFrame) bool { return f.Origin == snapshot.OriginProgram }) {
		if slices.ContainsFunc(s.Frames, func(f SortedFrame) bool { return f.Module() == l.Core }) {
			s.Service, s.Library = true, l.ID
		}
		return
	}
	for i, f := range slices.Backward(s.Frames) {
		if name := l.DeviceCallName(f.Symbol()); name != "" {
			s.Call, s.Caller, s.Entered, s.Library, s.Callback = name, i+1, true, l.ID, false
			// Such a call has no callbacks. CUDA's run-time is mostly linked into the program.
			for ; i >= 0 && !s.Frames[i].IsSignal(); i-- {
				s.Frames[i].Origin, s.Frames[i].Unexplained = snapshot.OriginSystem, false
			}
			return
		}
		if i == 0 || f.Origin != snapshot.OriginProgram || s.Frames[i-1].Origin == snapshot.OriginProgram {
			continue
		}
		if name := l.DeviceCallName(f.Callee()); name != "" { // it may have jumped on, or have no symbol
			s.Call, s.Caller, s.Entered, s.Library = name, i, l.DeviceCallName(s.Frames[i-1].Symbol()) == name, l.ID
			return
		}
	}
}

// LaunchesWork reports whether a rank is a member of a communicator whose operations run on a GPU.
func LaunchesWork(q *snapshot.Queues) bool {
	return slices.ContainsFunc(q.Groups, func(g snapshot.Group) bool { return g.OnDevice })
}

// AheadOnDevice returns the unfinished operations that a rank's GPU has to end before all others: the
// first, if their order is known, and otherwise the oldest collective of each communicator and all messages.
func AheadOnDevice(q *snapshot.Queues) (a Awaited) {
	a.All = true
	launched := func(list []snapshot.Op) (ops []*snapshot.Op) {
		for i := range list {
			if list[i].OnDevice {
				ops = append(ops, &list[i])
			}
		}
		return ops
	}
	a.Sends, a.Receives = launched(q.Sends), launched(q.Receives)
	for i := range q.Collectives {
		switch c := &q.Collectives[i]; {
		case !c.OnDevice:
		case c.Position == 1 && c.Number == 0 && len(a.Sends)+len(a.Receives) > 0: // the lists have these messages with their peers
			return Awaited{Sends: a.Sends, Receives: a.Receives, All: true}
		case c.Position == 1:
			return Awaited{Collectives: []*snapshot.Collective{c}, All: true}
		default:
			a.Collectives = append(a.Collectives, c)
		}
	}
	slices.SortStableFunc(a.Collectives, func(c, d *snapshot.Collective) int {
		return cmp.Or(cmp.Compare(c.CommID, d.CommID), cmp.Compare(c.Number, d.Number))
	})
	a.Collectives = slices.CompactFunc(a.Collectives, func(c, d *snapshot.Collective) bool { return c.CommID == d.CommID })
	return a
}
