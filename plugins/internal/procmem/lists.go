package procmem

import "iter"

// Ring yields the nodes of a circular, doubly linked list, but for head
// itself. Each node's links, at the offsets next and prev, point to the start
// of other nodes. Checking each link against its reverse also rules out a loop
// that misses head.
func (v *View) Ring(head, next, prev uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := head; ; {
			node := v.Word(at + next)
			Require(v.Word(node+prev) == at, "a list's links agree")
			if node == head || !yield(node) {
				return
			}
			at = node
		}
	}
}

// Chain yields the nodes of a singly linked list, from first up to a null
// link. Each node's link is at the offset next.
func (v *View) Chain(first, next uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		// Brent's method: a loop must come back to a mark that moves ever
		// more rarely.
		var mark uint64
		for node, steps := first, 1; node != 0; node, steps = v.Word(node+next), steps+1 {
			Require(node != mark, "a list ends")
			if steps&(steps-1) == 0 {
				mark = node
			}
			if !yield(node) {
				return
			}
		}
	}
}
