package tracee

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// patch is the bytes that a trap instruction replaces.
type patch struct {
	Address  uint64
	Original []byte
}

// Journal is where a tracer notes its traps before it writes them, for Undo.
// Processes share the file, which is sparse, and each has a slot of its own.
type Journal struct {
	File *os.File
	Slot int
}

const slotSize = 1 << 30

func (j Journal) note(patches []patch) error {
	return json.NewEncoder(io.NewOffsetWriter(j.File, int64(j.Slot)*slotSize)).Encode(patches)
}

// Undo takes out of a process the traps that a tracer left when it died.
func (j Journal) Undo(pid int) {
	var patches []patch
	if json.NewDecoder(io.NewSectionReader(j.File, int64(j.Slot)*slotSize, slotSize)).Decode(&patches) == nil {
		restore(pid, patches)
	}
}

func openMemory(pid int) (*os.File, error) { return os.OpenFile(procfs.Path(pid, "mem"), os.O_RDWR, 0) }

// restore undoes the patches that are still in place: a library may have been unloaded.
func restore(pid int, patches []patch) {
	if len(patches) == 0 {
		return
	}
	memory, err := openMemory(pid)
	if err != nil {
		return // it has ended
	}
	defer memory.Close()
	now := make([]byte, len(trapInstruction))
	for _, p := range patches {
		if _, err := memory.ReadAt(now, int64(p.Address)); err == nil && bytes.Equal(now, trapInstruction) {
			_, _ = memory.WriteAt(p.Original, int64(p.Address)) // nothing more can be done
		}
	}
}

func (p *Process) patches() (patches []patch) {
	for address, original := range p.traps {
		patches = append(patches, patch{address, original})
	}
	return patches
}

// Write changes the process's memory.
func (p *Process) Write(address uint64, data []byte) error {
	if _, err := p.memory.WriteAt(data, int64(address)); err != nil {
		return fmt.Errorf("cannot write at address %#x", address)
	}
	return nil
}

// SetTraps writes trap instructions at those of the addresses that can be read,
// and watches the cells. They replace any earlier ones.
func (p *Process) SetTraps(addresses []uint64, cells []ptrace.Cell) error {
	p.ClearTraps()
	for _, address := range addresses {
		original := make([]byte, len(trapInstruction))
		if _, err := p.memory.ReadAt(original, int64(address)); err == nil {
			p.traps[address] = original
		}
	}
	if err := p.journal.note(p.patches()); err != nil {
		return err
	}
	for address := range p.traps {
		if err := p.Write(address, trapInstruction); err != nil {
			return err
		}
	}
	p.cells = cells
	for _, t := range p.threads {
		if len(cells) == 0 || t.exiting {
			continue
		}
		t.watching = true
		if err := ptrace.WatchCells(t.id, cells); err != nil {
			return fmt.Errorf("the processor's debug registers cannot be used: %w", err)
		}
	}
	return nil
}

// HasTrap reports whether a trap is set at an address.
func (p *Process) HasTrap(address uint64) bool { return p.traps[address] != nil }

// ClearTraps takes every trap out of the process.
func (p *Process) ClearTraps() {
	p.burst.end()
	if len(p.traps) > 0 {
		if p.ended == nil {
			restore(p.pid, p.patches())
		}
		clear(p.traps)
		_ = p.journal.note(nil) // Undo checks each entry, so stale ones do no harm
	}
	p.cells = nil
	for _, t := range p.threads {
		if t.watching {
			_ = ptrace.WatchCells(t.id, nil) // fails only if the thread has ended
			t.watching = false
		}
	}
}

// IsSystemCall reports whether the instruction at an address enters the kernel.
func (p *Process) IsSystemCall(address uint64) bool {
	code := make([]byte, len(systemCall))
	_, _ = p.memory.ReadAt(code, int64(address)) // unreadable code is not a system call
	copy(code, p.traps[address])
	return bytes.Equal(code, systemCall)
}

// PastSystemCall returns the address after such an instruction.
func PastSystemCall(address uint64) uint64 { return address + uint64(len(systemCall)) }
