package nccl

import (
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// This file reads what a rank has called for and NCCL has not launched yet. NCCL connects to a peer
// when it first needs it, and the call waits for that peer meanwhile.

// mostTasks bounds the collectives of one group of calls.
const mostTasks = 1 << 16

// planned returns such operations, and counts the collectives among them as launched.
func (f *fields) planned(v *procmem.View, c *comm) (all []transfer) {
	for task := range v.Chain(v.Word(c.address+f.Tasks), 0) {
		kind := int(v.U32(task + f.TaskKind))
		procmem.Require(kind < len(kinds) && len(all) < mostTasks, "a planned collective is of a known kind")
		c.launched[kind]++
		all = append(all, transfer{number: c.total(), kind: kind, owner: c.rank})
	}
	if all != nil || v.Int(c.address+f.Messages) <= 0 {
		return all // a collective's connections are to its neighbours
	}
	for _, direction := range []uint64{f.ConnectsTo, f.ConnectsFrom} {
		for peer, channels := range v.Words(v.Word(c.address+direction), uint64(c.size)) {
			if channels != 0 {
				all = append(all, transfer{sends: direction == f.ConnectsTo, owner: c.rank, peer: peer})
			}
		}
	}
	return all
}
