package ofi

import (
	"iter"
	"slices"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// pool is the address of an ofi_bufpool.
type pool uint64

// The fields of ofi_bufpool, of ofi_bufpool_region, and of the ofi_bufpool_hdr
// that lies before each buffer.
const (
	poolFree       = 0
	poolStride     = 2 * word
	poolCount      = 3 * word
	poolRegions    = 4 * word
	poolRegionSize = 7 * word
	poolBufferSize = 8 * word
	poolPerRegion  = 11 * word
	poolOwner      = 15 * word

	regionBuffers = 5 * word

	headerNext   = 0
	headerRegion = 2 * word
	headerIndex  = 3 * word
	headerSize   = 4 * word
)

// isPool reports whether addr, which may be any value, points to a pool.
func isPool(v *procmem.View, addr uint64) bool {
	stride, _ := v.Peek(addr + poolStride)
	perRegion, _ := v.Peek(addr + poolPerRegion)
	size, _ := v.Peek(addr + poolBufferSize)
	return size > 0 && stride > size && stride < 1<<30 && perRegion > 0 && v.Holds(addr+poolRegionSize, stride*perRegion)
}

// isPoolOf is the test for Find that looks for a pool that an object has made.
func isPoolOf(v *procmem.View, owner uint64) func(offset, value uint64) bool {
	return func(_, value uint64) bool { return v.Holds(value+poolOwner, owner) && isPool(v, value) }
}

// buffers yields the buffers in use. Pools are large and mostly untouched. The
// free list is last in, first out, so the buffers that have never been used come
// last. They are all zero, and the walk stops at the first of them.
func (p pool) buffers(v *procmem.View, blank func(buffer uint64) bool) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		addr := uint64(p)
		stride, perRegion, used := v.Word(addr+poolStride), v.Word(addr+poolPerRegion), v.Word(addr+poolCount)
		procmem.Require(perRegion > 0, "a pool's regions hold buffers")
		free := map[uint64]bool{}
		for header := range v.Chain(v.Word(addr+poolFree), headerNext) {
			if v.Word(header+headerNext) == header+stride && blank(header+headerSize) {
				used = min(used, v.Word(header+headerIndex))
				break
			}
			free[header] = true
		}
		var region, first uint64
		for i := range used {
			if i%perRegion == 0 {
				region = v.Word(v.Word(addr+poolRegions) + i/perRegion*word)
				first = v.Word(region + regionBuffers)
			}
			buffer := first + i%perRegion*stride
			header := buffer - headerSize
			procmem.Require(v.Word(header+headerRegion) == region && v.Word(header+headerIndex) == i, "a buffer has its place in its pool")
			if !free[header] && !yield(buffer) {
				return
			}
		}
	}
}

// isZero reports whether the words from start up to end are all 0.
func isZero(v *procmem.View, start, end uint64) bool {
	return !slices.ContainsFunc(v.Words(start, (end-start)/word), func(w uint64) bool { return w != 0 })
}

// The links of a dlist_entry.
const listNext, listPrev = 0, word

// isList reports whether addr, which may be any value, is a dlist_entry in a list.
func isList(v *procmem.View, addr uint64) bool {
	next, _ := v.Peek(addr + listNext)
	prev, _ := v.Peek(addr + listPrev)
	return v.Holds(next+listPrev, addr) && v.Holds(prev+listNext, addr)
}
