package ofi

import "github.com/pdbg/pdbg/plugins/internal/procmem"

// counter is the address of a util_comp_cirq, the ring of a completion queue,
// or 0 if the provider's queues are of its own making.
type counter uint64

// The fields of the ring, and of the fi_cq_tagged_entry that it holds.
const (
	ringMask    = word
	ringWritten = 3 * word
	ringEntries = 4 * word

	completionFlags = word
	completionSize  = 6 * word
	flagError       = 3 << 60 // the bit has moved
)

// isRing reports whether addr, which may be any value, holds a ring's size and mask.
func isRing(v *procmem.View, addr uint64) bool {
	size, _ := v.Peek(addr)
	return size >= 64 && size&(size-1) == 0 && v.Holds(addr+ringMask, size-1)
}

func findCounter(v *procmem.View, queue uint64) counter {
	const queueSearch = 512
	for _, ring := range v.PeekWords(queue, queueSearch/word) {
		if isRing(v, ring) {
			return counter(ring)
		}
	}
	return 0
}

// add adds the number of completions, unless the last was an error: that is
// how a probe says that it has found nothing.
func (c counter) add(v *procmem.View, d *procmem.Digest) {
	if c == 0 {
		return
	}
	ring := uint64(c)
	written := v.Word(ring + ringWritten)
	last := ring + ringEntries + (written-1)&v.Word(ring+ringMask)*completionSize
	if v.Word(last+completionFlags)&flagError == 0 {
		d.Add(written)
	}
}
