package pmlucx

import (
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/snapshot"
)

// addProbe records what a blocking probe looks for. It makes no request: the
// tag and the mask are only in the registers of the loop that polls UCX.
func (e engine) addProbe(w *openmpi.Walk, c *collect.Call) {
	for _, frame := range slices.Backward(c.Frames) {
		at := slices.IndexFunc(frame.Registers, isMask)
		if at < 0 {
			continue
		}
		env, ok := probeTag(w, c, frame.Registers, frame.Registers[at])
		if !ok {
			return
		}
		op := collect.Op{Kind: collect.Probe}
		// A loop of probes and receives moves none of UCX's own counters, and
		// would look stuck unless all its messages pass one that pdbg knows.
		if e.worker.CountsArrivals() && onOneNode(w) {
			op.Anchor = c.Anchor()
		}
		addIncoming(w, op, env)
		return
	}
}

// probeTag picks the tag that goes with a mask, if just one value can be it.
func probeTag(w *openmpi.Walk, c *collect.Call, values []uint64, mask uint64) (env envelope, ok bool) {
	var comms []*collect.Comm
	for _, value := range c.Values() {
		comms = append(comms, w.CommAt(value))
	}
	var tags []uint64
	for _, tag := range values {
		env := decode(tag, mask)
		comm := w.CommByIndex(env.context)
		// A wildcard leaves the tag's bits clear, and sets all of the source's.
		if tag&^mask == sourceMask&^mask && comm != nil && slices.Contains(comms, comm) &&
			env.source < len(comm.Remote.Members) && env.tag >= snapshot.Any && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if len(tags) > 1 { // 0 is a valid tag, but also the commonest value of all
		tags = slices.DeleteFunc(tags, func(tag uint64) bool { return tag == 0 })
	}
	if len(tags) != 1 {
		return envelope{}, false
	}
	return decode(tags[0], mask), true
}

func onOneNode(w *openmpi.Walk) bool {
	p, world := w.Process, w.CommByIndex(0)
	return p.Getenv != nil && world != nil && p.Getenv("OMPI_COMM_WORLD_LOCAL_SIZE") == strconv.Itoa(len(world.Local.Members))
}
