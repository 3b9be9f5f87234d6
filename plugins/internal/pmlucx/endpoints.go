package pmlucx

import (
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
)

// endpoints maps UCX endpoints to processes. Each ompi_proc_t that has been
// sent to holds its endpoint, in a slot that depends on how the library was built.
type endpoints struct {
	w *openmpi.Walk
	// holders has the process for each value in the slots of those read so far.
	holders map[uint64]uint64
	groups  map[uint64]bool
}

func newEndpoints(w *openmpi.Walk) *endpoints {
	return &endpoints{w: w, holders: map[uint64]uint64{}, groups: map[uint64]bool{}}
}

// owner returns the process that an endpoint leads to, which should be in the
// communicator with the given index.
func (e *endpoints) owner(endpoint, index uint64) collect.Member {
	if e.holders[endpoint] == 0 && e.w.Comms()[index] != 0 {
		e.read(e.w.Word(e.w.Comms()[index] + e.w.L.CommRemote))
	}
	if proc := e.holders[endpoint]; proc != 0 {
		return e.w.Proc(proc)
	}
	return collect.Unknown
}

func (e *endpoints) read(group uint64) {
	if e.groups[group] {
		return
	}
	e.groups[group] = true
	for proc, value := range e.w.Endpoints(group) {
		e.holders[value] = proc
	}
}
