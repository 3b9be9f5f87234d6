package capture

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/origin"
	"github.com/pdbg/pdbg/snapshot"
)

// binding matches an MPI function as C, the Fortran interfaces and the
// libraries' wrappers for those spell it.
var binding = regexp.MustCompile(`(?i)^(?:p?mpi(x?)|ompi)_(\w+?)(?:_f08ts|_f08|_fts|_f)?(_large)?_{0,2}$`)

// jumpTargets are where MPI functions go on without a frame of their own.
var jumpTargets = map[string]string{
	"ompi_mpi_finalize": "MPI_Finalize",
	"ompi_mpi_init":     "MPI_Init",
	"ompi_mpi_abort":    "MPI_Abort",
}

// apiName returns the C name of the MPI function that symbol stands for, or "".
// The library is asked, since programs have functions like mpi_setup too.
func apiName(library *attach.Module, symbol string) string {
	if head := symbol[:min(len(symbol), 4)]; library == nil || !strings.Contains(strings.ToLower(head), "mpi") {
		return ""
	}
	m := binding.FindStringSubmatch(symbol)
	if m == nil || (strings.HasPrefix(symbol, "ompi_") && !strings.HasSuffix(symbol, "_f")) {
		return ""
	}
	// A large-count variant is the same function to all that pdbg does.
	stem := strings.TrimSuffix(strings.ToLower(m[2]), "_c")
	name := "MPI" + strings.ToUpper(m[1]) + "_" + strings.ToUpper(stem[:min(len(stem), 1)]) + stem[min(len(stem), 1):]
	if _, _, ok := library.Symbol("P" + name); !ok {
		return ""
	}
	return name
}

// stack is a thread's frames, sorted into the program's and the others.
type stack struct {
	frames  []attach.Frame
	origins []snapshot.Origin
	// call is the MPI function that the thread is in, or "".
	call string
	// caller is the index of the frame that called it: len(frames) if the
	// stack was cut short before that.
	caller int
	// entered is unset when that function left no frame with its name.
	entered  bool
	callback bool
}

// classify finds the innermost MPI call on a stack. It needs no debug
// information, and is quick enough to run while the rank is stopped.
func classify(library, exe *attach.Module, frames []attach.Frame) stack {
	s := stack{frames: frames, origins: make([]snapshot.Origin, len(frames))}
	names := make([]string, len(frames))
	var wrappers []*attach.Module // profilers that define MPI functions
	for i := range frames {
		if origin.Of(frames[i].Module) != snapshot.OriginSystem {
			names[i] = apiName(library, frames[i].Symbol())
			if names[i] != "" && frames[i].Module != exe {
				wrappers = append(wrappers, frames[i].Module)
			}
		}
	}
	for i := range frames {
		f := &frames[i]
		s.origins[i] = origin.Of(f.Module)
		switch {
		case s.origins[i] != snapshot.OriginProgram:
		case names[i] != "", slices.Contains(wrappers, f.Module), f.Module == library && mpiFunction.MatchString(f.Symbol()):
			s.origins[i] = snapshot.OriginMPI
		case systemFunction.MatchString(f.Symbol()):
			s.origins[i] = snapshot.OriginSystem
		}
	}
	s.findCall(library, names)
	if s.call != "" {
		s.markInside(library)
	}
	return s
}

// findCall looks, from the inside out, for the place where code that is not
// MPI's calls an MPI function.
func (s *stack) findCall(library *attach.Module, names []string) {
	isAPI := func(symbol string) bool { return apiName(library, symbol) != "" }
	named := "" // by the outermost frame so far of a run of MPI's frames
	for i := 0; i <= len(s.frames); i++ {
		if i < len(s.frames) && s.origins[i] == snapshot.OriginMPI {
			f := &s.frames[i]
			if name := names[i]; name != "" {
				named = name
			} else if name := apiName(library, f.Callee()); name != "" {
				named = name
			} else if named == "" {
				named = jumpTargets[f.Symbol()]
			}
			continue
		}
		if i == 0 || s.origins[i-1] != snapshot.OriginMPI {
			continue
		}
		// The function may have jumped on, but the call instruction names it.
		if i < len(s.frames) {
			if name := apiName(library, s.frames[i].Callee()); name != "" {
				named = name
			} else if lost, target, ok := s.frames[i].TailCall(isAPI); ok && s.origins[i] == snapshot.OriginProgram &&
				s.frames[i].Callee() != s.frames[i-1].Symbol() && (named == "" || named == apiName(library, target)) {
				s.frames = slices.Insert(slices.Clone(s.frames), i, lost)
				s.origins = slices.Insert(s.origins, i, snapshot.OriginProgram)
				names = slices.Insert(names, i, "")
				named = apiName(library, target)
			}
		}
		if named == "" {
			continue
		}
		s.call, s.caller = named, i
		s.entered = slices.Contains(names[:i], named)
		// In a static link, the library's own functions look like a caller.
		named = ""
		if i == len(s.frames) || s.frames[i].Module != library || s.call == "MPI_Abort" {
			return
		}
	}
}

// markInside looks for callbacks: any code inside the call that is neither MPI's
// nor the system's. In a static link, MPI's frames are those of the executable.
func (s *stack) markInside(library *attach.Module) {
	for i := range s.caller {
		switch f := &s.frames[i]; {
		case f.Signal:
			s.callback = true
		case s.origins[i] == snapshot.OriginProgram && f.Module != library:
			s.callback = true
		case s.origins[i] == snapshot.OriginProgram:
			s.origins[i] = snapshot.OriginMPI
		}
	}
}
