package procmem

import (
	"iter"
	"slices"

	"github.com/pdbg/pdbg/msgq"
)

// Each yields the numbers below n. It makes a loop over many scattered objects quick: piece says
// which bytes the loop will read for a number, or that there are none, and those are fetched
// together. The loop reads as usual, and may read any other bytes too.
func (v *View) Each(n int, piece func(i int) (addr, size uint64)) iter.Seq[int] {
	const few, atOnce, largest = 256, 1024, 1024
	return func(yield func(int) bool) {
		defer func() { v.piece = nil }()
		mem, gathers := v.mem.(msgq.BatchReader)
		var buf []byte
		var addresses []uint64
		var sizes []int
		for first := 0; first < n; first += atOnce {
			total, end := 0, min(first+atOnce, n)
			addresses, sizes = addresses[:0], sizes[:0]
			for i := first; i < end; i++ {
				addr, size := piece(i)
				if !gathers || n <= few || !IsPointer(addr) || size > largest {
					size = 0
				}
				addresses, sizes, total = append(addresses, addr), append(sizes, int(size)), total+int(size)
			}
			var rest []byte
			if total > 0 {
				buf = slices.Grow(buf[:0], total)[:total]
				rest = buf[:mem.ReadBatch(buf, addresses, sizes)]
			}
			for i, size := range sizes {
				size = min(size, len(rest))
				v.pieceStart, v.piece, rest = addresses[i], rest[:size], rest[size:]
				if !yield(first + i) {
					return
				}
			}
		}
	}
}
