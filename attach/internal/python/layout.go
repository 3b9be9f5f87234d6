// Package python reads the call stacks of a CPython interpreter, 3.9 to 3.14,
// from its memory. It needs exported symbols only.
package python

import "io"

// layout gives the offsets of the fields that a walk reads.
type layout struct {
	minor int

	interpreters                        uint64 // in _PyRuntimeState
	nextInterpreter, threads            uint64 // in PyInterpreterState
	nextThread, threadID, frame         uint64 // in PyThreadState
	previous, code, instruction, locals uint64 // in a frame
	file, name, firstLine, lines, start uint64 // in PyCodeObject
	length, bytes                       uint64 // in PyBytesObject and PyASCIIObject
	state, ascii                        uint64 // in PyASCIIObject
	// cframe is the offset of current_frame in _PyCFrame, in 3.11 and 3.12.
	cframe uint64
}

// fixed are the layouts of the versions that do not describe themselves.
var fixed = map[int]layout{
	9: {interpreters: 32, threads: 8, threadID: 176, frame: 24, previous: 24, code: 32, instruction: 104, locals: 360,
		file: 104, name: 112, firstLine: 40, lines: 120, ascii: 48},
	10: {interpreters: 32, threads: 8, threadID: 176, frame: 24, previous: 24, code: 32, instruction: 96, locals: 352,
		file: 104, name: 112, firstLine: 40, lines: 120, ascii: 48},
	11: {interpreters: 40, threads: 16, threadID: 152, frame: 56, cframe: 8, previous: 48, code: 32, instruction: 56, locals: 72,
		file: 112, name: 120, firstLine: 72, lines: 136, start: 184, ascii: 48},
	12: {interpreters: 40, threads: 72, threadID: 136, frame: 56, previous: 8, instruction: 56, locals: 72,
		file: 112, name: 120, firstLine: 68, lines: 136, start: 192, ascii: 40},
}

// described says where in _Py_DebugOffsets, at the start of _PyRuntime, each
// offset is kept since 3.13.
var described = map[int]layout{
	13: {interpreters: 40, nextInterpreter: 64, threads: 72, nextThread: 168, frame: 184, threadID: 192,
		previous: 232, code: 240, instruction: 248, locals: 256, file: 280, name: 288, lines: 304, firstLine: 312, start: 344,
		length: 520, bytes: 528, state: 544, ascii: 560},
	14: {interpreters: 40, nextInterpreter: 64, threads: 72, nextThread: 192, frame: 208, threadID: 216,
		previous: 256, code: 264, instruction: 272, locals: 280, file: 320, name: 328, lines: 344, firstLine: 352, start: 384,
		length: 600, bytes: 608, state: 624, ascii: 640},
}

// Interpreter is the CPython in one process.
type Interpreter struct {
	layout
	runtime, codeType uint64
}

// Symbols finds the address of an exported symbol in one module.
type Symbols func(name string) (addr, size uint64, ok bool)

// Recognize returns the interpreter that a module holds, or nil if it holds
// none of a version that this package knows.
func Recognize(mem io.ReaderAt, symbol Symbols) *Interpreter {
	runtime, _, ok := symbol("_PyRuntime")
	if !ok {
		return nil
	}
	r := &reader{mem: mem}
	in := &Interpreter{runtime: runtime}
	in.codeType, _, _ = symbol("PyCode_Type")
	minor := 0
	if version, _, ok := symbol("Py_Version"); ok {
		minor = int(r.word(version) >> 16 & 0xff)
	} else if _, _, ok := symbol("PyIter_Send"); ok {
		minor = 10
	} else if _, _, ok := symbol("PyCMethod_New"); ok {
		minor = 9
	}
	in.layout, ok = fixed[minor]
	if ok {
		in.nextThread, in.length, in.bytes, in.state = 8, 16, 32, 32
	} else if offsets, found := described[minor]; found {
		in.layout, ok = offsets, true
		l := &in.layout
		for _, field := range []*uint64{&l.interpreters, &l.nextInterpreter, &l.threads, &l.nextThread, &l.threadID,
			&l.frame, &l.previous, &l.code, &l.instruction, &l.locals, &l.file, &l.name, &l.firstLine, &l.lines, &l.start,
			&l.length, &l.bytes, &l.state, &l.ascii} {
			*field = r.word(runtime + *field)
		}
	}
	in.minor = minor
	if !ok || r.err != nil {
		return nil
	}
	return in
}
