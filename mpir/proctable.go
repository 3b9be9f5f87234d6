// Package mpir speaks MPIR, the MPI Forum's process acquisition interface.
package mpir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/snapshot"
)

// ErrUnsupported says that a process has no MPIR interface.
var ErrUnsupported = errors.New("the launcher has no MPIR_proctable")

// ErrEmpty says that the table has no entries, as when the ranks do not call MPI_Init.
var ErrEmpty = errors.New("the launcher has not filled in its MPIR_proctable")

// Proc is an entry of a launcher's table. Its index is its rank.
type Proc struct {
	Host, Exe string
	PID       int
}

// Table reads MPIR_proctable from a launcher, without stopping it.
func Table(launcher int) ([]Proc, error) {
	p, err := attach.Open(launcher)
	if err != nil {
		return nil, err
	}
	mem, err := p.Memory(), ErrUnsupported
	// More than one module may define the symbols; one of them is in use.
	for _, m := range p.Modules() {
		table, _, hasTable := m.Symbol("MPIR_proctable")
		size, _, hasSize := m.Symbol("MPIR_proctable_size")
		if !hasTable || !hasSize {
			continue
		}
		if err := p.Readable(); err != nil {
			return nil, err
		}
		var procs []Proc
		procs, err = readTable(mem, table, size)
		if err == nil {
			return procs, nil
		}
	}
	return nil, err
}

// SlurmStep returns JOB.STEP if the launcher is srun, which keeps those beside
// its table; else "".
func SlurmStep(launcher int) string {
	p, err := attach.Open(launcher)
	if err != nil || len(p.Modules()) == 0 {
		return ""
	}
	mem := p.Memory()
	text := func(symbol string) string {
		var pointer uint64
		if at, _, ok := p.Modules()[0].Symbol(symbol); !ok || read(mem, at, &pointer) != nil {
			return ""
		}
		return readString(mem, pointer)
	}
	if job, step := text("totalview_jobid"), text("totalview_stepid"); job != "" && step != "" {
		return job + "." + step
	}
	return ""
}

func readTable(mem io.ReaderAt, tableAt, sizeAt uint64) ([]Proc, error) {
	var (
		table uint64
		size  int32
		entry struct {
			Host, Exe uint64
			PID, _    int32
		}
	)
	if err := errors.Join(read(mem, tableAt, &table), read(mem, sizeAt, &size)); err != nil {
		return nil, err
	}
	if table == 0 || size == 0 {
		return nil, ErrEmpty
	}
	if size < 0 || size > snapshot.MaxRanks {
		return nil, fmt.Errorf("MPIR_proctable_size is %d", size)
	}
	var procs []Proc
	for i := range uint64(size) {
		if err := read(mem, table+i*uint64(binary.Size(entry)), &entry); err != nil {
			return nil, fmt.Errorf("MPIR_proctable: %w", err)
		}
		procs = append(procs, Proc{readString(mem, entry.Host), readString(mem, entry.Exe), int(entry.PID)})
	}
	return procs, nil
}

func read[T any](mem io.ReaderAt, addr uint64, into *T) error {
	return binary.Read(io.NewSectionReader(mem, int64(addr), 64), binary.LittleEndian, into)
}

func readString(mem io.ReaderAt, addr uint64) string {
	buf := make([]byte, 1024)
	n, _ := mem.ReadAt(buf, int64(addr)) // the string may end before the memory does
	text, _, _ := bytes.Cut(buf[:n], []byte{0})
	return string(text)
}
