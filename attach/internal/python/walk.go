package python

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/pdbg/pdbg/snapshot"
)

// Bounds on what is read: the memory may be corrupt, or in mid-change.
const (
	maxThreads   = 4096
	MaxFrames    = 1024
	maxString    = 4096
	maxLineTable = 1 << 20
)

// Thread is the Python stack of one thread.
type Thread struct {
	// Handle is the thread's pthread_t.
	Handle uint64
	// State is the address of its PyThreadState.
	State uint64
	// Frames are innermost first.
	Frames []snapshot.Frame
	// Entries has, from 3.11 on, a mark for each call of the interpreter by C code.
	Entries []Entry
	// Code has the code object of each frame.
	Code []uint64
	// Objects has each frame's own address. They are laid out as in Python 3.Minor.
	Objects []uint64
	Minor   int
}

// Entry says that a call of the interpreter runs the frames before End that no
// earlier Entry covers. Address is in that call's part of the C stack, unless the
// interpreter made the frame for itself.
type Entry struct {
	Address uint64
	End     int
}

// reader remembers its first error, after which all reads give zero.
type reader struct {
	mem io.ReaderAt
	err error
}

func (r *reader) bytes(addr, n uint64) []byte {
	buf := make([]byte, n)
	if r.err == nil {
		_, r.err = r.mem.ReadAt(buf, int64(addr))
	}
	if r.err != nil {
		clear(buf)
	}
	return buf
}

func (r *reader) word(addr uint64) uint64 { return binary.LittleEndian.Uint64(r.bytes(addr, 8)) }
func (r *reader) int(addr uint64) int {
	return int(int32(binary.LittleEndian.Uint32(r.bytes(addr, 4))))
}

// Threads returns the threads that run Python code, the newest first. One
// whose frames cannot all be read is left out.
func (in *Interpreter) Threads(mem io.ReaderAt) (threads []Thread) {
	r, budget := &reader{mem: mem}, maxThreads
	for interp := r.word(in.runtime + in.interpreters); interp != 0 && budget > 0; interp = r.word(interp + in.nextInterpreter) {
		budget--
		for t := r.word(interp + in.threads); t != 0 && budget > 0; t = r.word(t + in.nextThread) {
			budget--
			if found := in.thread(&reader{mem: mem}, t); len(found.Frames) > 0 {
				threads = append(threads, found)
			}
		}
	}
	return threads
}

func (in *Interpreter) thread(r *reader, thread uint64) Thread {
	var frames []snapshot.Frame
	t := Thread{Handle: r.word(thread + in.threadID), State: thread, Minor: in.minor}
	const (
		tagBits = 3 // 3.14 keeps flags in the low bits of a reference
		// In 3.11 each call has a _PyCFrame, and marks the first frame that it runs.
		previousCFrame, isEntry = 16, 68
	)
	frame := r.word(thread + in.frame)
	cframe := frame
	if in.minor == 11 || in.minor == 12 {
		frame = r.word(cframe + in.cframe)
	}
	typeAt := in.length - 8 // ob_type comes just before ob_size
	for n := 0; frame != 0 && n < MaxFrames; n, frame = n+1, r.word(frame+in.previous) {
		// The frames by which C code enters the interpreter have no code of
		// their own, or code that is called <shim>. They lie on the C stack.
		code, file := r.word(frame+in.code)&^tagBits, "<shim>"
		if code != 0 && r.word(code+typeAt) == in.codeType {
			file = in.text(r, r.word(code+in.file))
		}
		if file == "<shim>" || file == "<interpreter trampoline>" {
			t.Entries = append(t.Entries, Entry{frame, len(frames)})
			continue
		}
		frames = append(frames, snapshot.Frame{Function: in.text(r, r.word(code+in.name)), File: file, Line: in.lineAt(r, code, in.offset(r, frame, code)), Module: "python"})
		t.Code, t.Objects = append(t.Code, code), append(t.Objects, frame)
		if in.minor == 11 && cframe != 0 && r.bytes(frame+isEntry, 1)[0] != 0 {
			t.Entries, cframe = append(t.Entries, Entry{cframe, len(frames)}), r.word(cframe+previousCFrame)
		}
	}
	if r.err != nil {
		return Thread{}
	}
	t.Frames = frames
	return t
}

// Names returns the global names and the attributes that a code object uses.
func (in *Interpreter) Names(mem io.ReaderAt, code uint64) (names []string) {
	const most = 1024
	r := &reader{mem: mem}
	for _, name := range in.items(r, r.word(code+in.constants()+8), most) { // they follow the constants
		names = append(names, in.text(r, name))
	}
	return names
}

// constants returns where a code object has those: after its header or, until 3.10, its bytecode.
func (in *Interpreter) constants() uint64 {
	if in.minor < 11 {
		return 56
	}
	return in.length + 8
}

// items returns the first of a tuple's.
func (in *Interpreter) items(r *reader, tuple, most uint64) (items []uint64) {
	first := tuple + in.length + 8
	if in.minor >= 14 {
		first += 8 // a tuple keeps its hash
	}
	for i := range min(r.word(tuple+in.length), most) {
		items = append(items, r.word(first+8*i))
	}
	return items
}

// text reads a str object of the compact kind, as all names in code objects are.
func (in *Interpreter) text(r *reader, object uint64) string {
	length, state := min(r.word(object+in.length), maxString), r.int(object+in.state)
	if in.minor >= 14 && in.length > 16 {
		state = state >> 8 << 2 // without the GIL, "interned" takes a whole byte
	}
	width, ascii := uint64(state>>2&7), state&(1<<6) != 0
	if ascii {
		return string(r.bytes(object+in.ascii, length))
	}
	if width != 1 && width != 2 && width != 4 {
		r.err = errors.New("not a string")
		return ""
	}
	header := in.ascii + 16
	if in.minor < 12 {
		header += 8
	}
	data, runes := r.bytes(object+header, length*width), make([]rune, length)
	for i, b := range data {
		runes[uint64(i)/width] |= rune(b) << (8 * (uint64(i) % width))
	}
	return string(runes)
}

// Frame names the instruction at an offset in bytes of a code object.
func (in *Interpreter) Frame(mem io.ReaderAt, code uint64, offset int) (snapshot.Frame, bool) {
	r := &reader{mem: mem}
	if r.word(code+in.length-8) != in.codeType {
		return snapshot.Frame{}, false
	}
	f := snapshot.Frame{Function: in.text(r, r.word(code+in.name)), File: in.text(r, r.word(code+in.file)), Line: in.lineAt(r, code, offset), Module: "python"}
	return f, r.err == nil
}

func (in *Interpreter) offset(r *reader, frame, code uint64) int {
	switch in.minor {
	case 9:
		return r.int(frame + in.instruction)
	case 10:
		return 2 * r.int(frame+in.instruction)
	}
	return int(int64(r.word(frame+in.instruction) - code - in.start))
}

func (in *Interpreter) lineAt(r *reader, code uint64, offset int) int {
	object, first := r.word(code+in.lines), r.int(code+in.firstLine)
	table := r.bytes(object+in.bytes, min(r.word(object+in.length), maxLineTable))
	switch in.minor {
	case 9:
		return lineOf39(table, first, offset)
	case 10:
		return lineOf310(table, first, offset)
	}
	return lineOf311(table, first, offset/2)
}

// MayCatch reports whether an exception in a frame would run a handler of that frame: an except
// or finally clause, or the exit of a with statement. Before 3.11 that is not known, and so it may.
func (in *Interpreter) MayCatch(mem io.ReaderAt, frame, code uint64) bool {
	if in.minor < 11 {
		return true
	}
	r := &reader{mem: mem}
	object := r.word(code + in.length + 24) // co_exceptiontable follows the constants and the names
	table := r.bytes(object+in.bytes, min(r.word(object+in.length), maxLineTable))
	instruction := (r.word(frame+in.instruction) - code - in.start) / 2
	// An entry is four numbers: the first instruction, how many, the handler and the stack's depth.
	next := func() (n uint64) {
		const more, bits = 0x40, 6
		for last := false; !last && len(table) > 0; table = table[1:] {
			n, last = n<<bits|uint64(table[0]%more), table[0]&more == 0
		}
		return n
	}
	for len(table) > 0 {
		first, count, _, _ := next(), next(), next(), next()
		if instruction-first < count {
			return true
		}
	}
	return r.err != nil
}
