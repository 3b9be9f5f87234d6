package pmixtool

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The types of the PMIx standard's ABI, on a 64-bit machine.

const (
	typeBool      = 1
	typeString    = 3
	typeUint32    = 14
	typeProc      = 22
	typeInfo      = 24
	typeProcInfo  = 38
	typeDataArray = 39
	typeRank      = 40

	// stateUnterminated is above every state of a process that still runs.
	stateUnterminated = 15
)

type value struct {
	kind uint16
	data [3]uint64
}

type info struct {
	key   [512]byte
	flags uint32
	value value
}

type proc struct {
	namespace [256]byte
	rank      uint32
}

type procInfo struct {
	proc      proc
	host, exe *byte
	pid, _    int32
	state     uint8
}

type dataArray struct {
	kind  uint16
	size  uint64
	array unsafe.Pointer
}

type app struct {
	command   *byte
	argv, env **byte
	directory *byte
	_         int32 // maxprocs: 0 leaves the count to the mapping
	_         *info
	_         uint64
}

type query struct {
	keys       **byte
	qualifiers *info
	count      uint64
}

// pinned keeps what C may point to, for the short life of the child.
var pinned runtime.Pinner

func cString(s string) *byte {
	p := &append([]byte(s), 0)[0]
	pinned.Pin(p)
	return p
}

// cStrings returns a list that ends in a null pointer.
func cStrings(list ...string) **byte {
	pointers := make([]*byte, len(list)+1)
	for i, s := range list {
		pointers[i] = cString(s)
	}
	pinned.Pin(&pointers[0])
	return &pointers[0]
}

func numberInfo(key string, kind uint16, n uint64) info {
	in := info{value: value{kind: kind, data: [3]uint64{n}}}
	copy(in.key[:], key)
	return in
}

func stringInfo(key, s string) info {
	return numberInfo(key, typeString, uint64(uintptr(unsafe.Pointer(cString(s)))))
}

// wholeJob names all ranks of a namespace.
func wholeJob(namespace string) *proc {
	const allRanks = 1<<32 - 2
	p := &proc{rank: allRanks}
	copy(p.namespace[:len(p.namespace)-1], namespace)
	return p
}

func procInfoValue(key string, p *proc) info {
	pinned.Pin(p)
	return numberInfo(key, typeProc, uint64(uintptr(unsafe.Pointer(p))))
}

func (v *value) pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&v.data)) }

// procs collects the table entries in a value, however they are wrapped: that
// differs between versions.
func (v *value) procs() (procs []Proc) {
	if (v.kind != typeProcInfo && v.kind != typeDataArray) || v.pointer() == nil {
		return nil
	}
	if v.kind == typeProcInfo {
		return []Proc{(*procInfo)(v.pointer()).decode()}
	}
	switch a := (*dataArray)(v.pointer()); a.kind {
	case typeProcInfo:
		for _, p := range unsafe.Slice((*procInfo)(a.array), a.size) {
			procs = append(procs, p.decode())
		}
	case typeInfo:
		for _, in := range unsafe.Slice((*info)(a.array), a.size) {
			procs = append(procs, in.value.procs()...)
		}
	}
	return procs
}

func (p *procInfo) decode() Proc {
	return Proc{Rank: int(p.proc.rank), Host: unix.BytePtrToString(p.host), PID: int(p.pid),
		Exe: unix.BytePtrToString(p.exe), Ended: p.state > stateUnterminated}
}
