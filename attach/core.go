package attach

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// maxNotes bounds the notes of a core file: a few KiB for each thread.
const maxNotes = 256 << 20

// maxSegments bounds the mappings of a core file.
const maxSegments = 1 << 22

var le = binary.LittleEndian

// core is the memory and threads of a core file.
type core struct {
	p       *Process
	file    io.ReaderAt
	loads   []elf.ProgHeader // by address
	threads []Thread
	death   Death
	missing []string // mapped files that could not be found
	cut     bool
	// byDebugger is set if gcore wrote it, and not the kernel.
	byDebugger bool

	name              string
	files             []procfs.Mapping
	entry, vdso, exec uint64 // from the auxiliary vector
}

// OpenCore opens a core file that the kernel or gcore wrote. The executable
// and libraries must be where they were.
func OpenCore(path string) (*Process, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	var p *Process
	if err == nil {
		p, err = readCore(file, info.Size())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.core.death.Time = info.ModTime()
	return p, nil
}

// Death returns what killed the process of a core file. Its Signal is 0 for a
// core of a process that went on, and for a live process.
func (p *Process) Death() Death {
	if p.core == nil {
		return Death{}
	}
	d := p.core.death
	if d.Signal == 0 || d.Sender != p.PID {
		return d
	}
	// A handler that prints a backtrace raises the signal again. The first
	// one's details are in its frame, beside the registers that it saved:
	// still on the stack, or left there when the handler returned.
	const mostBelow = 32 << 10
	t := p.core.threads[slices.IndexFunc(p.core.threads, func(t Thread) bool { return t.ID == d.Thread })]
	mem := p.Memory()
	p.unwind(&t, mem)
	for _, f := range slices.Backward(t.Frames) {
		for at := f.SP &^ 7; !f.returned && !f.Signal && at > f.SP-mostBelow; at -= 8 {
			sp, _ := readWord(mem, at)
			pc, _ := readWord(mem, at+8)
			info := make([]byte, 24)
			if sp != f.SP || pc != f.PC {
				continue
			}
			if _, err := mem.ReadAt(info, int64(at)+siginfoFromSavedSP); err == nil && unix.Signal(le.Uint32(info)) == d.Signal {
				first := signalDeath(d.Signal, int32(le.Uint32(info[8:])), le.Uint64(info[16:]))
				first.Thread, first.Time = d.Thread, d.Time
				return first
			}
		}
	}
	return d
}

// Incomplete says what a core file lacks, or is nil.
func (p *Process) Incomplete() error {
	switch c := p.core; {
	case c == nil:
	case c.cut:
		return errors.New("the core file is cut short; raise `ulimit -c` and check the free disk space")
	case len(c.missing) > 0:
		return fmt.Errorf("%s is missing or has changed since the core was written; read the core where the job ran", strings.Join(c.missing, ", "))
	}
	return nil
}

// programHeaders reads only those, since a cut core has lost its sections.
func programHeaders(file io.ReaderAt) ([]elf.ProgHeader, error) {
	var h elf.Header64
	err := binary.Read(io.NewSectionReader(file, 0, 64), le, &h)
	if err != nil || string(h.Ident[:4]) != elf.ELFMAG || elf.Type(h.Type) != elf.ET_CORE {
		return nil, errors.New("not a core file; if it is compressed, as by systemd-coredump, unpack it first")
	}
	if elf.Machine(h.Machine) != machine {
		return nil, fmt.Errorf("a core from %v; read it with a pdbg built for that processor", elf.Machine(h.Machine))
	}
	raw := make([]elf.Prog64, countSegments(file, h))
	if err := binary.Read(io.NewSectionReader(file, int64(h.Phoff), 1<<32), le, raw); err != nil {
		return nil, errors.New("the core file is cut short in its headers; raise `ulimit -c`")
	}
	progs := make([]elf.ProgHeader, len(raw))
	for i, r := range raw {
		progs[i] = elf.ProgHeader{Type: elf.ProgType(r.Type), Flags: elf.ProgFlag(r.Flags), Off: r.Off, Vaddr: r.Vaddr, Filesz: r.Filesz, Memsz: r.Memsz}
	}
	return progs, nil
}

// countSegments reads the count from the first section's header if it is too large
// for the file's. A core that was cut before that keeps its first 65,535.
func countSegments(file io.ReaderAt, h elf.Header64) uint32 {
	const tooMany = 0xffff // PN_XNUM
	var first elf.Section64
	if h.Phnum != tooMany || h.Shoff == 0 || binary.Read(io.NewSectionReader(file, int64(h.Shoff), 64), le, &first) != nil {
		return uint32(h.Phnum)
	}
	if _, err := file.ReadAt(make([]byte, 1), int64(h.Phoff)+int64(first.Info)*int64(binary.Size(elf.Prog64{}))); err != nil {
		return tooMany // the file is too short for so many
	}
	return min(first.Info, maxSegments)
}

func readCore(file io.ReaderAt, size int64) (*Process, error) {
	progs, err := programHeaders(file)
	if err != nil {
		return nil, err
	}
	c := &core{file: file}
	c.p = &Process{source: c, core: c}
	budget := min(uint64(size), maxNotes)
	for _, prog := range progs {
		c.cut = c.cut || prog.Off+prog.Filesz > uint64(size)
		if prog.Type == elf.PT_LOAD {
			c.loads = append(c.loads, prog)
		} else if prog.Type == elf.PT_NOTE && prog.Filesz <= budget {
			budget -= prog.Filesz
			notes := make([]byte, prog.Filesz)
			n, _ := file.ReadAt(notes, int64(prog.Off))
			elfx.Notes(notes[:n], c.readNote)
		}
	}
	if len(c.threads) == 0 {
		return nil, errors.New("the core file lists no thread; it may be cut short")
	}
	slices.SortFunc(c.loads, func(a, b elf.ProgHeader) int { return cmp.Compare(a.Vaddr, b.Vaddr) })
	for i := range c.threads {
		c.threads[i].Name = c.name
		if c.threads[i].ID == c.p.PID {
			c.threads[0], c.threads[i] = c.threads[i], c.threads[0]
		}
	}
	c.buildMaps()
	c.p.modules = c.p.findModules()
	c.readEnviron()
	return c.p, nil
}

func (c *core) readNote(name string, kind uint32, desc []byte) {
	const (
		ntPRStatus = 1
		ntPRPSInfo = 3
		ntAuxv     = 6
		ntSiginfo  = 0x53494749
		ntFile     = 0x46494c45

		registersAt = 112
	)
	switch {
	case name != "CORE":
	case kind == ntPRStatus && len(desc) >= registersAt+8*ptrace.RegisterWords:
		c.threads = append(c.threads, Thread{ID: int(le.Uint32(desc[32:])), State: snapshot.StateRunning, regs: registersOf(ptrace.DecodeRegisters(desc[registersAt:]))})
	case kind == ntPRPSInfo && len(desc) >= 56:
		c.p.PID = int(le.Uint32(desc[24:]))
		c.byDebugger = len(c.threads) == 0 // the kernel writes a thread first
		c.name = unix.ByteSliceToString(desc[40:56])
	case kind == ntSiginfo && len(desc) >= 24 && len(c.threads) == 1:
		// The first thread is the one that took the signal. A debugger's own
		// stop killed nobody.
		if sig := unix.Signal(le.Uint32(desc)); sig != unix.SIGSTOP && sig != unix.SIGINT && (sig != unix.SIGTRAP || !c.byDebugger) {
			c.death = signalDeath(sig, int32(le.Uint32(desc[8:])), le.Uint64(desc[16:]))
			c.death.Thread = c.threads[0].ID
		}
	case kind == ntAuxv:
		const atEntry, atExecFn, atSysinfoEhdr = 9, 31, 33
		wanted := map[uint64]*uint64{atEntry: &c.entry, atExecFn: &c.exec, atSysinfoEhdr: &c.vdso}
		for ; len(desc) >= 16; desc = desc[16:] {
			if field := wanted[le.Uint64(desc)]; field != nil {
				*field = le.Uint64(desc[8:])
			}
		}
	case kind == ntFile && len(desc) >= 16 && le.Uint64(desc) <= uint64(len(desc)-16)/24:
		count, unit := int(le.Uint64(desc)), le.Uint64(desc[8:])
		names := bytes.Split(desc[16+24*count:], []byte{0})
		for i := range min(count, len(names)) {
			entry := desc[16+24*i:]
			c.files = append(c.files, procfs.Mapping{Start: le.Uint64(entry), End: le.Uint64(entry[8:]),
				Offset: le.Uint64(entry[16:]) * unit, Path: strings.TrimSuffix(string(names[i]), " (deleted)")})
		}
	}
}

// buildMaps joins the list of mapped files to the segments.
func (c *core) buildMaps() {
	isFile := map[uint64]bool{}
	for _, m := range c.files {
		// gcore leaves out code segments, so any ELF file may hold code.
		head := make([]byte, 256)
		if _, err := c.ReadAt(head, int64(m.Start)); m.Offset == 0 && err == nil && string(head[:4]) == elf.ELFMAG {
			m.Executable = true
		}
		if load := c.loadAt(m.Start); load != nil {
			m.Writable, m.Executable = load.Flags&elf.PF_W != 0, m.Executable || load.Flags&elf.PF_X != 0
		}
		if m.Start <= c.entry && c.entry < m.End {
			c.p.Exe = m.Path
		}
		m.File = "core " + m.Path
		isFile[m.Start] = true
		c.p.maps = append(c.p.maps, m)
	}
	for _, load := range c.loads {
		m := procfs.Mapping{Start: load.Vaddr, End: load.Vaddr + load.Memsz, Writable: load.Flags&elf.PF_W != 0}
		if m.Start == c.vdso {
			m.Path, m.File, m.Executable = "[vdso]", "core", true
		}
		if !isFile[m.Start] {
			c.p.maps = append(c.p.maps, m)
		}
	}
	slices.SortFunc(c.p.maps, func(a, b procfs.Mapping) int { return cmp.Compare(a.Start, b.Start) })
}

// readEnviron takes the strings that the kernel put at the top of the stack,
// just below the executable's name.
func (c *core) readEnviron() {
	const most = 2 << 20
	load := c.loadAt(c.exec)
	if load == nil {
		return
	}
	top := make([]byte, min(c.exec-load.Vaddr, most))
	if _, err := c.ReadAt(top, int64(c.exec)-int64(len(top))); err != nil {
		return
	}
	start := len(top)
	for start > 0 {
		before := bytes.LastIndexByte(top[:start-1], 0) + 1
		if bytes.IndexByte(top[before:start], '=') < 1 {
			break
		}
		start = before
	}
	c.p.environ = procfs.NewEnviron(top[start:])
}

func (c *core) loadAt(addr uint64) *elf.ProgHeader {
	i := sort.Search(len(c.loads), func(i int) bool { return c.loads[i].Vaddr > addr }) - 1
	if i < 0 || addr-c.loads[i].Vaddr >= c.loads[i].Memsz {
		return nil
	}
	return &c.loads[i]
}

// ReadAt reads the core or, for code and constants, the file they came from.
func (c *core) ReadAt(buf []byte, addr int64) (int, error) {
	for n := 0; n < len(buf); {
		at, got := uint64(addr)+uint64(n), 0
		if load := c.loadAt(at); load != nil && at-load.Vaddr < load.Filesz {
			part := buf[n:][:min(uint64(len(buf)-n), load.Filesz-(at-load.Vaddr))]
			got, _ = c.file.ReadAt(part, int64(load.Off+at-load.Vaddr))
		} else if m := c.p.moduleAt(at); m != nil {
			got = m.file.ReadPage(buf[n:], at-m.bias)
		}
		if got == 0 {
			return n, &readError{at, errors.New("not in the core file")}
		}
		n += got
	}
	return len(buf), nil
}

// Close closes a core file. A live process needs no closing.
func (p *Process) Close() {
	if p.core == nil {
		return
	}
	if file, ok := p.core.file.(io.Closer); ok {
		_ = file.Close() // it was only read
	}
}
