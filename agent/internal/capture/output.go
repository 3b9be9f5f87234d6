package capture

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/output"
	"github.com/pdbg/pdbg/internal/base/procfs"
)

// lastOutput returns what can be had of the rank's last lines: from streams of its own that
// lead to files, and from the C library's buffer. What went into a pipe is the launcher's by now.
func (r *Rank) lastOutput() []string {
	id := r.Process.ProcID()
	var ofParent []string // a stream that it has inherited is shared with the other ranks
	if stat, err := procfs.ReadStat(procfs.Path(id, "stat")); err == nil && r.size > 1 {
		ofParent = []string{procfs.FileOf(stat.Parent, 1).Link, procfs.FileOf(stat.Parent, 2).Link}
	}
	var texts [2][]byte
	out, errs := procfs.FileOf(id, 1), procfs.FileOf(id, 2)
	for i, f := range []procfs.OpenFile{out, errs} {
		if (r.Wrapped || !slices.Contains(ofParent, f.Link)) && (i == 0 || errs.Link != out.Link) {
			texts[i] = output.Tail(f.Path, 0)
		}
	}
	unwritten, lastLine := r.bufferedOutput()
	if texts[0] = append(texts[0], unwritten...); len(texts[0]) == 0 {
		texts[0] = lastLine
	}
	return output.LastLines(texts[:]...)
}

// stdioFile is the start of glibc's FILE, which is part of its ABI.
type stdioFile struct {
	Flags, _                   uint32
	_                          [3]uint64
	WriteBase, WritePointer, _ uint64
	BufferStart, BufferEnd     uint64
}

// bufferedOutput returns what stdout has not written yet. If it has written all, and does so line by
// line, its buffer still starts with the last line.
func (r *Rank) bufferedOutput() (unwritten, lastLine []byte) {
	const magic, lineBuffered, most = 0xfbad, 0x200, 16 << 10
	mem, libc := r.Process.Memory(), r.Process.CLibrary()
	if libc == nil {
		return nil, nil
	}
	var f stdioFile
	addr, _, _ := libc.Symbol("_IO_2_1_stdout_")
	err := binary.Read(io.NewSectionReader(mem, int64(addr), int64(binary.Size(f))), binary.LittleEndian, &f)
	if err != nil || f.Flags>>16 != magic || f.WriteBase < f.BufferStart || f.WritePointer < f.WriteBase || f.BufferEnd < f.WritePointer {
		return nil, nil
	}
	read := func(start, end uint64) []byte {
		text := make([]byte, end-start)
		n, _ := mem.ReadAt(text, int64(start)) // the rest is left out
		return text[:n]
	}
	if pending := f.WritePointer - f.WriteBase; pending > 0 || f.Flags&lineBuffered == 0 {
		return read(f.WritePointer-min(pending, most), f.WritePointer), nil
	}
	if line, _, whole := bytes.Cut(read(f.BufferStart, f.BufferStart+min(f.BufferEnd-f.BufferStart, most)), []byte("\n")); whole {
		return nil, line
	}
	return nil, nil
}
