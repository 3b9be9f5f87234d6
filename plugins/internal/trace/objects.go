package trace

import (
	"fmt"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// mostMembers bounds the members of all the groups that one reading lists.
const mostMembers = 1 << 22

// known is an object of the record, and what has been read of it.
type known struct {
	*object
	at   uint64
	runs []run
	comm *collect.Comm
}

func (r *reading) readObjects() {
	r.objects = map[node]*known{}
	for _, at := range r.Objects.rows(objectSize, maxObjects) {
		if o := load[object](r.View, at); o.Born != 0 {
			r.objects[o.Node] = &known{object: o, at: at}
		}
	}
}

// world returns the rank's place in MPI_COMM_WORLD, or nil if that is not recorded yet.
func (r *reading) world() *snapshot.World {
	for _, o := range r.objects {
		if o.Node.Part != sortComm || o.Identity != 0 {
			continue
		}
		world := &snapshot.World{Rank: int(r.Rank)}
		for _, members := range r.readRuns(o.Local) {
			world.Size += int(members.Length)
		}
		if world.Size > 0 {
			return world
		}
	}
	return nil
}

// object returns what a handle stood for when a call was made, or nil.
func (r *reading) object(sort, handle uint64, c *call) *known {
	o := r.objects[node{Handle: handle, Part: sort}]
	if o == nil || c.Generation < o.Born || (o.Died != 0 && c.Generation >= o.Died) {
		return nil
	}
	return o
}

// commOrWindow returns the communicator or the window of a call, or nil.
func (r *reading) commOrWindow(c *call) *known {
	if c.has(flagOnWindow) {
		return r.object(sortWindow, c.Comm, c)
	}
	return r.object(sortComm, c.Comm, c)
}

// idOf returns the ID of the communicator or window with an identity.
func idOf(identity uint64) string {
	if identity == 0 {
		return collect.WorldID
	}
	return fmt.Sprintf("t%012x", identity>>16)
}

// label returns the name and the ID that the snapshot has for an object.
func (r *reading) label(o *known) (name, id string) {
	if o == nil {
		return "", ""
	}
	var comm *collect.Comm
	switch {
	case o.Died != 0 || o.Node.Part != sortComm:
	case r.lib == nil:
		comm = r.ownComm(o)
	default:
		comm = r.lib.CommOf(o.Node.Handle)
	}
	if comm == nil {
		return o.Name.String(), idOf(o.Identity)
	}
	r.tally.Mention(comm)
	return comm.Name, comm.ID
}

// engineComm returns a living communicator as the engine has it, or nil.
func (r *reading) engineComm(o *known) *collect.Comm {
	if r.lib == nil || o.Node.Part != sortComm || o.Died != 0 {
		return nil
	}
	return r.lib.CommOf(o.Node.Handle)
}

func (r *reading) readRuns(at uint64) (runs []run) {
	for total := 0; at != 0; at += sizeOf[run]() {
		next := load[run](r.View, at)
		if next.Length == 0 {
			break
		}
		total += int(next.Length)
		procmem.Require(next.Length > 0 && total <= snapshot.MaxRanks, "a group has a sane size")
		runs = append(runs, *next)
	}
	return runs
}

func (u run) member(i int32) int {
	if rank := int(u.First) + int(u.Stride)*int(i); rank >= 0 && rank < snapshot.MaxRanks {
		return rank
	}
	return snapshot.UnknownPeer
}

// worldRank returns the rank that a peer stands for on a communicator or a window.
func (r *reading) worldRank(o *known, peer int32) int {
	switch {
	case peer == snapshot.Any:
		return snapshot.Any
	case o == nil || peer < 0:
		return snapshot.UnknownPeer
	case o.runs == nil && o.Remote != 0:
		o.runs = r.readRuns(o.Remote)
	case o.runs == nil:
		o.runs = r.readRuns(o.Local)
	}
	for _, u := range o.runs {
		if peer < u.Length {
			return u.member(peer)
		}
		peer -= u.Length
	}
	return snapshot.UnknownPeer
}

// members lists a group.
func (r *reading) members(at uint64) (ranks []int) {
	for _, u := range r.readRuns(at) {
		r.listed += int(u.Length)
		procmem.Require(r.listed <= mostMembers, "the groups have a sane size")
		for i := range u.Length {
			ranks = append(ranks, u.member(i))
		}
	}
	return ranks
}

func (r *reading) group(at uint64) *collect.Group {
	var members []collect.Member
	for _, rank := range r.members(at) {
		members = append(members, collect.Member{Rank: rank})
	}
	return collect.NewGroup(members, "")
}

// ownComm returns a communicator or a window as the record alone knows it, or nil.
func (r *reading) ownComm(o *known) *collect.Comm {
	if o == nil || o.Local == 0 {
		return nil
	}
	if o.comm == nil {
		local := r.group(o.Local)
		o.comm = &collect.Comm{ID: idOf(o.Identity), Name: o.Name.String(), Local: local, Remote: local}
		if o.Remote != 0 {
			o.comm.Remote = r.group(o.Remote)
		}
	}
	return o.comm
}
