package ch4

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

const word = procmem.WordSize

// The predefined communicators' handles and contexts, fixed by MPICH's ABI.
const (
	worldHandle = 0x44000000
	selfHandle  = 0x44000001
	selfContext = 1 << contextPrefixShift
	maxName     = 128
)

// fields is where MPICH keeps its objects, and their layout. Vendors' builds
// export none of it, so all is found by shape, from MPI_COMM_WORLD outwards.
type fields struct {
	// These are offsets from the start of the library's data.
	world, comms, datatypes uint64
	requests                []uint64

	// MPIR_Object_alloc_t
	allocKind uint64

	// MPIR_Comm. The receive context follows the one for sending.
	commSize, commName, commContext, contextWidth, commRank, commKind uint64
	// Up to 4.3 its members are two rank maps; from 5.0, two groups.
	commMap, commLocalGroup, commRemoteGroup uint64

	// MPIR_Request
	requestSize, requestComm uint64
}

var layouts layout.Cache[fields]

// errNoWorld abandons the walk of a rank that has not made MPI_COMM_WORLD.
var errNoWorld = errors.New("MPI_COMM_WORLD does not exist")

// findWorld returns the address of MPI_COMM_WORLD, the offset of its name and
// the size of a communicator. MPI_COMM_SELF comes right after it.
func (w *walk) findWorld() (world, name, size uint64) {
	const maxComm = 16 << 10
	start, length := w.region("MPIR_Comm_builtin")
	data := w.PeekBytes(start, length)
	for from := 0; ; {
		at := bytes.Index(data[from:], []byte("MPI_COMM_WORLD\x00"))
		if at < 0 {
			procmem.Fail("%w", errNoWorld)
		}
		at += from
		from = at + 1
		size := bytes.Index(data[at:min(at+maxComm, len(data))], []byte("MPI_COMM_SELF\x00"))
		for head := at &^ (word - 1); size > 0 && head >= max(0, at-size); head -= word {
			if binary.LittleEndian.Uint32(data[head:]) == worldHandle && binary.LittleEndian.Uint32(data[head+size:]) == selfHandle {
				return start + uint64(head), uint64(at - head), uint64(size)
			}
		}
	}
}

// region returns a variable's place if the library has its symbol, and
// otherwise that of all the library's data.
func (w *walk) region(symbol string) (addr, size uint64) {
	if addr, size, ok := w.library.Symbol(symbol); ok && size > 0 {
		return addr, size
	}
	return w.data.Start, w.data.End - w.data.Start
}

// places has where locate last succeeded, by library and variable.
var places sync.Map

// locate returns the address of a word in a variable of the library's that is
// the one being looked for, or 0. Without the variable's symbol that takes a
// search of all the data, so it first tries where another rank had it.
func (w *walk) locate(symbol string, is func(addr, value uint64) bool) uint64 {
	return w.locateAs("", symbol, is)
}

// locateAs is locate for one of several parts of a variable.
func (w *walk) locateAs(part, symbol string, is func(addr, value uint64) bool) uint64 {
	key := [3]string{w.library.ID(), symbol, part}
	if offset, ok := places.Load(key); ok {
		if addr := w.data.Start + offset.(uint64); is(addr, w.Word(addr)) {
			return addr
		}
	}
	start, size := w.region(symbol)
	start = procmem.AlignUp(start, word)
	at, ok := w.Find(start, size, func(at, value uint64) bool { return value != 0 && is(start+at, value) })
	if !ok {
		return 0
	}
	places.Store(key, start+at-w.data.Start)
	return start + at
}

func (w *walk) learn() *layout.Learnt[fields] {
	var missing error
	var learnt *layout.Learnt[fields]
	err := procmem.Try(func() {
		learnt = layouts.Learn(w.library, func(*fields) {}, layout.Source[fields]{Origin: layout.Shape, Learn: func(f *fields) {
			missing = procmem.Try(func() { f.world, f.commName, f.commSize = w.findWorld() })
			if missing != nil {
				procmem.Fail("%w", missing)
			}
			w.commShape(f)
			w.poolShape(f)
			f.world -= w.data.Start
		}})
	})
	if missing != nil {
		err = missing
	}
	if err != nil {
		procmem.Fail("%w", err)
	}
	return learnt
}

// commShape finds a communicator's fields from what MPI_COMM_SELF must hold.
func (w *walk) commShape(f *fields) {
	world, self := f.world, f.world+f.commSize
	for f.commContext = word; ; f.commContext += 4 {
		procmem.Require(f.commContext < f.commName, "MPI_COMM_SELF has its context")
		if first := w.U32(self + f.commContext); first == selfContext<<16|selfContext {
			f.contextWidth = 2
			break
		} else if first == selfContext && w.U32(self+f.commContext+4) == selfContext {
			f.contextWidth = 4
			break
		}
	}
	after := f.commContext + 2*f.contextWidth
	if w.Int(self+after) == 0 { // 5.0: rank, size, group, kind
		f.commRank, f.commLocalGroup = after, procmem.AlignUp(after+8, word)
		f.commKind, f.commRemoteGroup = f.commLocalGroup+word, f.commName-2*word
		size := w.Int(world + after + 4)
		procmem.Require(w.Int(w.Word(self+f.commLocalGroup)+groupSize) == 1 && w.Int(w.Word(world+f.commLocalGroup)+groupSize) == size &&
			w.Int(world+f.commRemoteGroup-4) == size, "the predefined communicators have their groups")
	} else { // before: size, rank
		f.commRank, f.commKind = after+4, f.commName-4
		rank, size := w.Int(world+f.commRank), w.Int(world+after)
		f.commMap = w.MustFind("a communicator's rank map", self, f.commSize-2*mapSize+word, func(at, _ uint64) bool {
			return w.Int(self+at)/2 == mapOffset && w.Int(self+at+mapLength) == 1 && w.Int(self+at+mapFirst) == rank &&
				w.Int(world+at)/2 == mapDirect && w.Int(world+at+mapLength) == size && w.Int(self+at+mapSize) == mapNone
		})
	}
	procmem.Require(w.Int(self+f.commRank) == 0 && w.Int(world+f.commKind) == 0 && w.U16(world+f.commContext) == 0,
		"the predefined communicators are as MPI defines them")
}

// poolShape finds the allocators. Each gives its kind of object and their
// size, and most start with a static array.
func (w *walk) poolShape(f *fields) {
	start := w.data.Start
	data := w.PeekBytes(start, w.data.End-start)
	u32 := func(at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(data[at:])) }
	each := func(visit func(at uint64)) {
		for at := procmem.AlignUp(start, word) - start; at+allocSize <= uint64(len(data)); at += word {
			visit(at)
		}
	}
	var statics []uint64
	each(func(at uint64) {
		if w.data.Contains(binary.LittleEndian.Uint64(data[at+allocDirect:])) && u32(at+allocDirectCount)-1 < 1024 {
			statics = append(statics, at)
		}
	})
	for _, at := range statics {
		for _, kind := range []uint64{36, 40} { // 4.3 put a field before it
			if u32(at+kind) == kindComm && u32(at+kind+4) == f.commSize {
				f.comms, f.allocKind = at, kind
			}
		}
	}
	procmem.Require(f.allocKind != 0, "there is a pool of communicators")
	for _, at := range statics {
		if size := u32(at + f.allocKind + 4); u32(at+f.allocKind) == kindRequest && size%word == 0 && size >= 16*word && size < 1<<16 {
			f.requestSize = size
		}
	}
	each(func(at uint64) {
		kind, size, direct := u32(at+f.allocKind), u32(at+f.allocKind+4), binary.LittleEndian.Uint64(data[at+allocDirect:])
		switch {
		case direct != 0 && !w.data.Contains(direct), u32(at+allocStarted) > 1, size == 0:
		case kind == kindRequest && size == f.requestSize:
			f.requests = append(f.requests, at)
		case kind == kindDatatype && f.datatypes == 0 && size%word == 0 && size > maxName && size < 1024:
			f.datatypes = at
		}
	})
	procmem.Require(f.datatypes != 0 && len(f.requests) > 0, "there are pools of datatypes and requests")
	f.requestComm = 4 * word
	if w.release == "4.0" { // it has one more pointer first
		f.requestComm += word
	}
}
