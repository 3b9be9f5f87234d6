package snapshot

// Stack is a stack that some threads share.
type Stack struct {
	// Ranks have a thread with this stack.
	Ranks RankSet `json:"ranks"`
	// Frames are innermost first.
	Frames []Frame `json:"frames"`
}

// Origin says whose code a frame runs.
type Origin string

// The origins. OriginMPI covers any communication library, its language bindings and
// the libraries under it; OriginSystem, libc and the language run-times.
const (
	OriginProgram Origin = "program"
	OriginMPI     Origin = "mpi"
	OriginSystem  Origin = "system"
)

// Frame is one call on a stack.
type Frame struct {
	// Function is demangled. It is empty where no symbol covers the code.
	Function string `json:"function,omitempty"`
	// File is the source file's whole name as it was compiled.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Module is the base name of the executable or library; "python" for a
	// frame of Python code.
	Module string `json:"module,omitempty"`
	// Offset is where in Module the function starts, if it has no name.
	Offset uint64 `json:"offset,omitempty"`
	// CallAt is where in Module the frame is, if that has no line: the last byte of its call,
	// or the instruction that it was running. That is the address to give to addr2line.
	CallAt uint64 `json:"call_at,omitempty"`
	// BuildID is that of Module. It is given with CallAt.
	BuildID string `json:"build_id,omitempty"`
	Origin  Origin `json:"origin"`
	// Installed is set on a frame of the program that is not the user's own code,
	// but that of an installed application, library, header or Python package.
	Installed bool `json:"installed,omitempty"`
	// Inlined is set when the function was inlined into the next frame.
	Inlined bool `json:"inlined,omitempty"`
	// Signal is set on the frame that returns from a signal handler.
	Signal bool `json:"signal,omitempty"`
	// Unexplained is set on a frame inside a call that the library is not known
	// to have called itself. It may be all that is left of a callback.
	Unexplained bool `json:"unexplained,omitempty"`
}
