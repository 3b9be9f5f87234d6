package openmpi

import (
	"iter"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// The fields of opal_class_t, which every type has as TYPE_class.
const (
	classParent = word
	classSizeof = 7 * word
	// maxDepth is more than any class has ancestors.
	maxDepth = 8
)

// Class returns the address of a type's class.
func (w *Walk) Class(typeName string) uint64 {
	class := w.optionalClass(typeName)
	if class == 0 {
		procmem.Fail("the symbol %s_class is missing", typeName)
	}
	return class
}

func (w *Walk) optionalClass(typeName string) uint64 {
	class, known := w.classes[typeName]
	if !known {
		class = w.Symbols.Optional(typeName + "_class")
		w.classes[typeName] = class
	}
	return class
}

// SizeOf returns the size that a type's class declares.
func (w *Walk) SizeOf(typeName string) uint64 {
	size := w.Word(w.Class(typeName) + classSizeof)
	procmem.Require(size >= 2*word && size < 1<<16, "a class has a sane size")
	return size
}

// classOffset is where an object keeps its class: after a magic number in a
// debugging build, and otherwise first.
func (w *Walk) classOffset() uint64 {
	if w.IsDebugBuild() {
		return word
	}
	return 0
}

// IsDebugBuild reports whether the library was built with --enable-debug.
func (w *Walk) IsDebugBuild() bool { return w.L.ObjectSize > 2*word }

// Is reports whether addr, which may be any value, is an object of a class.
func (w *Walk) Is(addr, class uint64) bool {
	return class != 0 && procmem.IsPointer(addr) && w.Holds(addr+w.classOffset(), class)
}

// descends is Is for a class or any class derived from it.
func (w *Walk) descends(addr, ancestor uint64) bool {
	if !procmem.IsPointer(addr) {
		return false
	}
	class, ok := w.Peek(addr + w.classOffset())
	for depth := 0; ok && class != ancestor && depth < maxDepth; depth++ {
		class, ok = w.Peek(class + classParent)
	}
	return ok && class == ancestor
}

// Member returns the offset of the first object of a type that is embedded in
// the size bytes at addr.
func (w *Walk) Member(typeName string, addr, size uint64) uint64 {
	return w.MustFind("a member of type "+typeName, addr, size, procmem.Equal(w.Class(typeName))) - w.classOffset()
}

// List yields the items of an opal_list_t.
func (w *Walk) List(list uint64) iter.Seq[uint64] {
	return w.Ring(list+w.L.ListSentinel, w.L.ItemNext, w.L.ItemPrev)
}

// Table returns the slots of an opal_pointer_array_t; empty ones are 0.
func (w *Walk) Table(array uint64) []uint64 {
	if n := w.U32(array + w.L.ArrayLength); n > 0 {
		return w.Words(w.Word(array+w.L.ArrayItems), uint64(n))
	}
	return nil
}

// Pool is an opal_free_list_t, which holds items in use and free ones alike.
type Pool struct {
	// class is the address of fl_frag_class; the sizes lie before it.
	class, allocations uint64
}

// How far before fl_frag_class the fields lie.
const (
	poolAllocated = 7 * word
	poolPerChunk  = 6 * word
	poolItemSize  = 4 * word
	poolAlignment = 3 * word
)

// OpenPool finds the fields of the free list at addr, whose items are of the
// given type.
func (w *Walk) OpenPool(addr uint64, itemType string) Pool {
	size := w.SizeOf("opal_free_list_t")
	p := Pool{
		class:       addr + w.MustFind("a free list's class", addr, size, procmem.Equal(w.Class(itemType))),
		allocations: addr + w.Member("opal_list_t", addr, size),
	}
	procmem.Require(w.Word(p.class-poolItemSize) >= w.SizeOf(itemType), "a free list's items have room for their type")
	return p
}

// Items yields every item of a pool.
func (w *Walk) Items(p Pool) iter.Seq[uint64] { return w.ItemsBut(p, nil) }

// ItemsBut yields the items of a pool that are not in seen. It does not read the others.
func (w *Walk) ItemsBut(p Pool, seen map[uint64]bool) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		class, alignment := w.Word(p.class), w.Word(p.class-poolAlignment)
		stride := procmem.AlignUp(w.Word(p.class-poolItemSize), alignment)
		left, perChunk := w.Word(p.class-poolAllocated), w.Word(p.class-poolPerChunk)
		procmem.Require(stride > 0, "a free list's items have a size")
		// A chunk does not record its length. All but the first have at most
		// perChunk items, and each item starts with its class.
		limit := left
		for chunk := range w.List(p.allocations) {
			item := procmem.AlignUp(chunk+w.L.PoolItemSize, alignment)
			for n := uint64(0); n < limit && left > 0; n, left, item = n+1, left-1, item+stride {
				if seen[item] {
					continue
				}
				if !w.Is(item, class) {
					break
				}
				if !yield(item) {
					return
				}
			}
			limit = perChunk
		}
		procmem.Require(left == 0, "a free list holds as many items as it counts")
	}
}
