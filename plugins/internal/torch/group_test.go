package torch

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// malloc puts a neighbour right before the Options of one real group in some hundreds.
func TestOptionsAreNotTakenForTheirNeighbour(t *testing.T) {
	const fields, options, header, smallestChunk = 0x20000, 0x21000, 16, 32
	const name = options + header + word
	memory := make([]byte, 0x22000)
	for at, value := range map[int]uint64{fields - 5*word: options - smallestChunk, fields - 2*word: options, name: name + 2*word, name + word: 4} {
		binary.LittleEndian.PutUint64(memory[at:], value)
	}
	copy(memory[name+2*word:], "gloo")

	g := &identity{size: 2}
	if err := procmem.Try(func() {
		g.readOptions(procmem.NewView(bytes.NewReader(memory)), fields-optionsBefore, optionsBefore, "gloo")
	}); err != nil || g.header != header {
		t.Errorf("the header has %d bytes, want %d: %v", g.header, header, err)
	}
}
