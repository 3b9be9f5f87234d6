package torch

import "github.com/pdbg/pdbg/plugins/internal/procmem"

// This file reads the containers of libstdc++, in its C++11 ABI.

// The sizes of the standard library's and of glibc's types.
const (
	word          = procmem.WordSize
	stringSize    = 4 * word
	vectorSize    = 3 * word
	dequeSize     = 10 * word
	hashMapSize   = 7 * word
	sharedPtrSize = 2 * word
	conditionSize = 48
)

// Bounds on containers in memory that may be corrupt.
const (
	mostElements  = 1 << 20
	longestString = 1 << 10
)

// peekString reads a std::string, if there is one at addr. A short one keeps its text in itself.
func peekString(v *procmem.View, addr uint64) (text string, ok bool) {
	const shortest = 16
	s := v.PeekWords(addr, 3)
	if len(s) < 3 || s[1] > longestString {
		return "", false
	}
	data, length, capacity := s[0], s[1], s[2]
	if short := data == addr+2*word; (short && length >= shortest) || (!short && (capacity < max(length, shortest) || capacity > 2*longestString)) {
		return "", false
	}
	text = v.PeekString(data, length+1)
	return text, uint64(len(text)) == length
}

// findStrings returns the offset of the first two strings in a row, among size bytes at addr.
func findStrings(v *procmem.View, what string, addr, size uint64) uint64 {
	isString := func(at uint64) bool { _, ok := peekString(v, at); return ok }
	return v.MustFind(what, addr, size, func(offset, _ uint64) bool { return isString(addr+offset) && isString(addr+offset+stringSize) })
}

// peekVector returns the place and the length of a std::vector's elements, if there is one at addr.
func peekVector(v *procmem.View, addr, elementSize uint64) (first, length uint64, ok bool) {
	s := v.PeekWords(addr, 3)
	if len(s) < 3 || s[0] > s[1] || s[1] > s[2] || (s[1]-s[0])%elementSize != 0 || (s[2]-s[0])/elementSize > 2*mostElements {
		return 0, 0, false
	}
	return s[0], (s[1] - s[0]) / elementSize, s[2] == 0 || procmem.IsPointer(s[0])
}

func vector(v *procmem.View, addr, elementSize uint64) (first, length uint64) {
	first, length, ok := peekVector(v, addr, elementSize)
	procmem.Require(ok, "a vector's ends are in order")
	return first, length
}

// words reads a vector of pointers or of 64-bit numbers.
func words(v *procmem.View, addr uint64) []uint64 {
	if first, length := vector(v, addr, word); length > 0 {
		return v.Words(first, length)
	}
	return nil
}

// deque returns the addresses of a std::deque's elements. After its map of blocks come
// two iterators, each with an element, its block's ends, and that block's place in the map.
func deque(v *procmem.View, addr, elementSize uint64) (elements []uint64) {
	d := v.Words(addr, dequeSize/word)
	at, blockEnd, node, end, endNode := d[2], d[4], d[5], d[6], d[9]
	procmem.Require(d[0] <= node && node <= endNode && endNode < d[0]+d[1]*word && d[3] <= at && at < blockEnd, "a deque's iterators lie in its map")
	for block := blockEnd - d[3]; at != end; {
		procmem.Require(len(elements) < mostElements && node <= endNode, "a deque ends")
		elements = append(elements, at)
		if at += elementSize; at == blockEnd {
			node += word
			at = v.Word(node)
			blockEnd = at + block
		}
	}
	return elements
}

// isHashMap reports whether a std::unordered_map lies at addr, by its greatest load factor of 1.
func isHashMap(v *procmem.View, addr uint64) bool {
	const one = 0x3f800000
	m := v.PeekWords(addr, 5)
	return len(m) == 5 && procmem.IsPointer(m[0]) && m[1] > 0 && (m[2] == 0) == (m[3] == 0) && uint32(m[4]) == one
}

// hashMap visits each entry of a std::unordered_map with 64-bit keys.
func hashMap(v *procmem.View, addr uint64, visit func(key, value uint64)) {
	procmem.Require(isHashMap(v, addr), "a hash map is where it was")
	left := v.Word(addr + 3*word)
	for node := v.Word(addr + 2*word); node != 0; node, left = v.Word(node), left-1 {
		procmem.Require(left > 0 && left <= mostElements, "a hash map has as many entries as it says")
		visit(v.Word(node+word), node+2*word)
	}
	procmem.Require(left == 0, "a hash map has as many entries as it says")
}
