package commlib

import (
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// IsUsers reports whether a frame runs the user's own code.
func IsUsers(f snapshot.Frame) bool {
	return f.Origin == snapshot.OriginProgram && !f.Installed
}

// UserFrame returns the index of the frame that best says where the program is, or -1:
// the user's innermost line, or else the nearest thing to one. Frames are innermost first.
func UserFrame(frames []snapshot.Frame) int {
	for _, will := range []func(snapshot.Frame) bool{
		func(f snapshot.Frame) bool { return IsUsers(f) && f.File != "" },
		func(f snapshot.Frame) bool { return IsUsers(f) && f.Function != "" },
		func(f snapshot.Frame) bool {
			return f.Origin == snapshot.OriginProgram && f.File != "" && f.Module == "python"
		},
	} {
		if i := slices.IndexFunc(frames, will); i >= 0 {
			return i
		}
	}
	// What the run-time called, such as a library's handler for exit.
	for i, f := range slices.Backward(frames) {
		if IsRecognisable(f) {
			return i
		}
	}
	return -1
}

// IsRecognisable reports whether a frame is the program's, and has a name that its user would
// know: not that of an operator, or of a binding's glue.
func IsRecognisable(f snapshot.Frame) bool {
	glue := []string{"__pyx_", "__Pyx_", "pybind11::", "nanobind::", "_wrap_", "f2py_", "std::", "__gnu_cxx::", "<"}
	isGlue := func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }
	special := strings.HasPrefix(f.Function, "__") && strings.HasSuffix(f.Function, "__")
	return f.Origin == snapshot.OriginProgram && f.Function != "" && (IsUsers(f) && f.File != "" || !special && !slices.ContainsFunc(glue, isGlue))
}

// Via returns the library function that the frame at an index has called, or "" if it
// has called the communication library or the run-time itself.
func Via(frames []snapshot.Frame, caller int) string {
	for _, f := range slices.Backward(frames[:max(0, caller)]) {
		// Python frames end the search only where they are the library's calls themselves.
		isCall := func(l *Library) bool { return l.ScriptCallName != nil && l.Scripts.MatchString(f.File) }
		if IsLibrary(f.Origin) && (f.Module != "python" || anyLibrary(isCall)) {
			break
		}
		if IsRecognisable(f) {
			return f.Function
		}
	}
	return ""
}

// Place puts a call at the user's line. The frames start with the one that made it.
func Place(call *snapshot.Call, frames []snapshot.Frame) {
	i := UserFrame(frames)
	if i < 0 {
		return
	}
	f := frames[i]
	call.Function, call.Path, call.Line, call.File, call.Via = f.Function, f.File, f.Line, "", Via(frames, i)
	if f.Installed && f.File == "" { // there is no call of the user's to name
		call.Via = ""
	}
	if f.File != "" {
		call.File = path.Base(f.File)
	}
}
