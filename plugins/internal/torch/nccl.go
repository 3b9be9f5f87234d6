package torch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/groups"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads the process groups on NCCL. Unlike NCCL itself, they know which of their
// collectives have ended, as far as their watchdog threads have seen.

// oldestOnNCCL is the first minor version of PyTorch 2 with a class for its watchdog.
const oldestOnNCCL = 8

const (
	watchdogThread = "pt_nccl_watchdg"
	// These bound the sizes of a ProcessGroupNCCL and of a WorkNCCL, and the work that is listed for one group.
	largestDeviceGroup, largestDeviceWork, mostDeviceWork = 2048, 512, 64
)

// deviceGroup is what stays the same in a ProcessGroupNCCL.
type deviceGroup struct {
	identity
	// counts is the address of seqCollective_, which seqP2P_ and op_id_ follow, and work that of workMetaList_.
	counts, work uint64
}

// launch is an unfinished WorkNCCL.
type launch struct {
	snapshot.Collective
	// issued is in nanoseconds of the monotonic clock.
	issued uint64
}

func isWatchdog(t *msgq.Thread) bool { return t.Name == watchdogThread }

// deviceGroupOf returns the address of the group that a thread works for, or 0. Its frames
// have a pointer to the group, or to the Watchdog, whose third word is one.
func (b *build) deviceGroupOf(v *procmem.View, t *msgq.Thread) uint64 {
	for candidate := range pointersOf(v, t) {
		if v.Holds(candidate, b.watchdogClass) {
			candidate = v.Word(candidate + 2*word)
		}
		if v.Holds(candidate, b.deviceGroupClass) {
			return candidate
		}
	}
	return 0
}

func readDeviceGroup(v *procmem.View, address uint64) *deviceGroup {
	g := &deviceGroup{identity: identity{address: address, prefix: devicePrefix}}
	// Before the names come rank_, size_ and the debug level.
	place := g.readNames(v, largestDeviceGroup) - 2*word
	g.rank, g.size = v.Int(place), v.Int(place+4)
	procmem.Require(g.rank >= 0 && g.rank < g.size && g.size <= snapshot.MaxRanks, "a member's rank is below its group's size")
	g.readOptions(v, address, largestDeviceGroup, "nccl")
	g.work = address + v.MustFind("a process group's list of work", address, largestDeviceGroup, func(offset, next uint64) bool { return v.Holds(next+word, address+offset) })
	// After the three counts come local_id_, and the prefix for the log, which has that number.
	g.counts = address - 4*word + v.MustFind("a process group's counts", address, largestDeviceGroup, func(offset, _ uint64) bool {
		prefix, ok := peekString(v, address+offset)
		return ok && strings.HasPrefix(prefix, fmt.Sprintf("[PG ID %d ", v.Word(address+offset-word)))
	})
	return g
}

// launches returns the oldest of a group's unfinished work.
func (b *build) launches(v *procmem.View, g *deviceGroup) (all []launch) {
	// After the group's names come the device, two events, the communicator, flags and two time-outs. Then
	// come workStartTime_, seq_, isP2P_, numelIn_ and numelOut_.
	const timeAfterNames = 2*stringSize + word + 3*sharedPtrSize + 3*word
	var fields uint64
	for node := range v.Ring(g.work, 0, word) {
		work := node + 2*word
		procmem.Require(v.Word(work) == b.deviceWorkClass, "the list of work holds WorkNCCL")
		if fields == 0 {
			fields = timeAfterNames + v.MustFind("a work's group", work, largestDeviceWork, func(offset, _ uint64) bool {
				uid, _ := peekString(v, work+offset)
				return uid == g.uid
			})
		}
		w := v.Words(work+fields, 5)
		l := launch{snapshot.Collective{Name: g.kindOf(v, work), Comm: g.name(), CommID: g.id(), OnDevice: true}, w[0]}
		if isMessage := uint8(w[2]) != 0; !isMessage {
			procmem.Require(w[1] > 0 && w[1] <= v.Word(g.counts), "a collective's number has been given out")
			l.Number, l.Tag, l.Count = int64(w[1]), int(w[1]), int64(w[4])
		}
		if all = append(all, l); len(all) == mostDeviceWork {
			break
		}
	}
	return all
}

// issuedBy names the operation of each call that issues one, where the call tells.
var issuedBy = map[string]string{commlib.DeviceBarrier: "barrier", commlib.DeviceCollective: "", commlib.DeviceSend: "send", commlib.DeviceReceive: "recv"}

// withIssuing adds the operation that a thread is issuing on a group, which has a number before it is on the list of work.
func (l *look) withIssuing(g *deviceGroup, launches []launch) []launch {
	for _, t := range l.threads {
		name, issues := issuedBy[t.Call]
		t.Frames = slices.DeleteFunc(slices.Clone(t.Frames), func(f msgq.Frame) bool { return !strings.HasPrefix(f.Function, commlib.BackendMethod) })
		if !issues || l.deviceGroupOf(l.v, &t) != g.address {
			continue
		}
		c := snapshot.Collective{Name: name, Comm: g.name(), CommID: g.id(), OnDevice: true}
		if t.Call == commlib.DeviceBarrier || t.Call == commlib.DeviceCollective {
			c.Number = int64(l.v.Word(g.counts))
			c.Tag = int(c.Number)
		}
		if i := slices.IndexFunc(launches, func(w launch) bool { return c.Number > 0 && w.Number == c.Number }); i < 0 {
			launches = append(launches, launch{c, math.MaxUint64})
		} else if t.Call == commlib.DeviceBarrier { // the list has it as an all_reduce of one element
			launches[i].Collective = c
		}
	}
	return launches
}

func (l *look) readDeviceGroups(all []*deviceGroup) {
	s, q := l.state, &l.state.Queues
	var unfinished []launch
	for _, g := range all {
		s.Comms = append(s.Comms, g.comm())
		if g.isDefault() {
			s.World = &snapshot.World{Rank: g.rank, Size: g.size}
		} else if g.members == nil {
			l.lacks(groups.MembersGap.Code, groups.MembersGap.Note)
		}
		issued, launches := int64(l.v.Word(g.counts)), l.withIssuing(g, l.launches(l.v, g))
		summary := snapshot.Group{CommID: g.id(), Rank: g.rank, Size: g.size, Enqueued: issued, Completed: issued, OnDevice: true}
		if i := slices.IndexFunc(launches, func(w launch) bool { return w.Number > 0 }); i >= 0 {
			summary.Completed = launches[i].Number - 1
		}
		q.Groups, unfinished = append(q.Groups, summary), append(unfinished, launches...)
		l.lacks(snapshot.GapHiddenMatching, "PyTorch keeps no peers of the sends and receives that it has given to NCCL")
	}
	slices.SortStableFunc(unfinished, func(a, b launch) int { return cmp.Compare(a.issued, b.issued) })
	for i, w := range unfinished {
		w.Position = i + 1
		q.Collectives = append(q.Collectives, w.Collective)
	}
}

// addProgress adds the group's counts, and the length of its list of work.
func (g *deviceGroup) addProgress(v *procmem.View, d *procmem.Digest) {
	d.Add(v.Words(g.counts, 3)...)
	d.Add(v.Word(g.work + 2*word))
}
