package torch

import (
	"iter"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// largestGroup bounds the size of a ProcessGroupGloo.
const largestGroup = 1024

// optionsBefore is how far before contexts_ its options_ may lie.
const optionsBefore = 8 * word

// The fields of a ProcessGroupGloo, from contexts_. What comes before that differs by version.
const (
	threadsAt    = vectorSize
	counterAt    = 2*vectorSize + 4
	queueAt      = 2*vectorSize + word
	inProgressAt = queueAt + dequeSize
	mutexAt      = inProgressAt + vectorSize
)

// identity is what a process group has on any backend.
type identity struct {
	address uint64
	// prefix starts its id. A group may have several backends, which count their collectives apart.
	prefix string
	// header is the size of a vtable pointer and reference counts.
	header uint64
	// uid is the name by which all members know it, and description the program's.
	uid, description string
	rank, size       int
	// members are the global ranks, or nil where only the members themselves know.
	members []int
}

// group is what stays the same in a ProcessGroupGloo.
type group struct {
	identity
	// fields is the address of contexts_.
	fields uint64
	// threads has the pthread_t of each worker.
	threads    []uint64
	transports []transport
}

// groupOf returns the address of the group that a worker serves, or 0. An idle worker
// sleeps on a field of it, and a busy one keeps a pointer to it.
func (b *build) groupOf(v *procmem.View, t *msgq.Thread) uint64 {
	for at := t.Futex &^ (word - 1); at > t.Futex-largestGroup && t.Futex > largestGroup; at -= word {
		if v.Holds(at, b.groupClass) && procmem.Try(func() { b.requireServes(v, at, t) }) == nil {
			return at
		}
	}
	for candidate := range pointersOf(v, t) {
		if v.Holds(candidate, b.groupClass) && procmem.Try(func() { b.requireServes(v, candidate, t) }) == nil {
			return candidate
		}
	}
	return 0
}

// pointersOf yields the words in a thread's frames, the outermost first.
func pointersOf(v *procmem.View, t *msgq.Thread) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, f := range slices.Backward(t.Frames) {
			for _, candidate := range slices.Concat(f.Registers, v.PeekWords(f.Stack.Start, min(f.Stack.End-f.Stack.Start, 16<<10)/word)) {
				if !yield(candidate) {
					return
				}
			}
		}
	}
}

func (b *build) requireServes(v *procmem.View, address uint64, t *msgq.Thread) {
	procmem.Require(workerIndex(words(v, b.fieldsOf(v, address)+threadsAt), t) >= 0, "a group lists its worker")
}

// workerIndex returns a thread's place among some pthread_t's, or -1. Its own lies just
// above its stack, and any other is at least a stack's length away.
func workerIndex(handles []uint64, t *msgq.Thread) int {
	const deepest = 1 << 20
	return slices.IndexFunc(handles, func(handle uint64) bool {
		return len(t.Frames) > 0 && handle-t.Frames[len(t.Frames)-1].Stack.Start < deepest
	})
}

// fieldsOf finds contexts_ by the vectors around it: there is one place for work for each thread.
func (b *build) fieldsOf(v *procmem.View, address uint64) uint64 {
	return address + v.MustFind("a process group's contexts", address, largestGroup, func(offset, _ uint64) bool {
		_, contexts, _ := peekVector(v, address+offset, sharedPtrSize)
		_, threads, _ := peekVector(v, address+offset+threadsAt, word)
		_, places, ok := peekVector(v, address+offset+inProgressAt, word)
		return ok && contexts > 0 && threads > 0 && threads == places
	})
}

func (b *build) readGroup(v *procmem.View, address uint64) *group {
	g := &group{identity: identity{address: address, prefix: glooPrefix}, fields: b.fieldsOf(v, address)}
	g.threads = words(v, g.fields+threadsAt)
	g.readNames(v, g.fields-address)

	first, contexts := vector(v, g.fields, sharedPtrSize)
	procmem.Require(contexts > 0, "a group has a context")
	for i := range contexts {
		g.transports = append(g.transports, b.readTransport(v, v.Word(first+i*sharedPtrSize)))
	}
	g.rank, g.size = g.transports[0].rank, len(g.transports[0].pairs)
	g.readOptions(v, g.fields-optionsBefore, optionsBefore, "gloo")
	return g
}

// readNames returns the address of the group's two names, which lie within so many bytes of its start.
func (g *identity) readNames(v *procmem.View, within uint64) uint64 {
	names := g.address + findStrings(v, "a process group's name", g.address, within)
	g.uid, _ = peekString(v, names)
	g.description, _ = peekString(v, names+stringSize)
	return names
}

// readOptions reads the group's Options, to which one of some fields points.
// They have a header, the time-out, the backend's name, and in later versions the global ranks.
func (g *identity) readOptions(v *procmem.View, fields, size uint64, backendName string) {
	const largest = 256
	// Another field may point to the object just before the Options on the heap. The name is
	// further than this from that one.
	const nameWithin = 6 * word
	var backend uint64
	options := v.Word(fields + v.MustFind("a process group's options", fields, size, func(_, pointer uint64) (found bool) {
		backend, found = v.Find(pointer, nameWithin, func(offset, _ uint64) bool {
			name, _ := peekString(v, pointer+offset)
			return name == backendName
		})
		return found
	}))
	g.header = backend - word
	v.Find(options+backend, largest-backend, func(offset, _ uint64) bool {
		first, length, ok := peekVector(v, options+backend+offset, word)
		if !ok || length != uint64(g.size) {
			return false
		}
		var members []int
		for _, rank := range v.PeekWords(first, length) {
			if rank < snapshot.MaxRanks {
				members = append(members, int(rank))
			}
		}
		if snapshot.NewRankSet(members...).Len() == g.size {
			g.members = members
		}
		return g.members != nil
	})
}

func (g *identity) isDefault() bool { return g.uid == "0" }

func (g *identity) id() string { return g.prefix + g.uid }

func (g *identity) name() string {
	if g.isDefault() {
		return "the default group"
	}
	if g.description == "" || strings.EqualFold(g.description, "undefined") {
		return "group " + g.uid
	}
	return "group " + g.uid + " (" + g.description + ")"
}

// globalRank returns UnknownPeer if only the member itself knows its global rank.
func (g *group) globalRank(member int) int {
	switch {
	case member == snapshot.Any, g.isDefault():
		return member
	case g.members == nil:
		return snapshot.UnknownPeer
	}
	return g.members[member]
}

func (g *identity) comm() snapshot.Comm {
	c := snapshot.Comm{ID: g.id(), Name: g.name(), Members: snapshot.NewRankSet(g.members...), Foreign: g.members == nil}
	if g.isDefault() {
		c.Members, c.Foreign = snapshot.RankRange(0, g.size), false
	}
	return c
}

// enqueued returns how many collectives have been issued.
func (g *group) enqueued(v *procmem.View) int64 { return int64(v.U32(g.fields + counterAt)) }

// calls returns seq_, which sends and receives advance too.
func (g *group) calls(v *procmem.View) uint64 {
	return v.Word(g.fields + mutexAt + mutexSize + 2*conditionSize)
}
