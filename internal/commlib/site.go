package commlib

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// IsUsers reports whether a frame runs the user's own code.
func IsUsers(f snapshot.Frame) bool {
	return f.Origin == snapshot.OriginProgram && !f.Installed
}

// IsUsersLine reports whether a frame is the user's own and has a source file.
func IsUsersLine(f snapshot.Frame) bool { return IsUsers(f) && f.File != "" }

// installedPath matches Python's packages, the system's headers and Spack's builds.
var installedPath = regexp.MustCompile(`/(site|dist)-packages/|/lib/python[\d.]+t?/|^/usr/(local/)?(include|lib)/|/include/c\+\+/|spack-stage|/opt/spack/`)

// IsInstalledPath reports whether a file's path alone shows that it is not the user's own.
func IsInstalledPath(file string) bool { return installedPath.MatchString(file) }

// LinkedOrigin says whose a function is that has been named only after its stack was sorted.
func LinkedOrigin(function string, sorted snapshot.Origin) snapshot.Origin {
	if sorted == snapshot.OriginProgram && linkedRuntime.MatchString(function) {
		return snapshot.OriginSystem
	}
	return InlineOrigin(function, sorted)
}

// UserFrame returns the index of the frame that best says where the program is, or -1:
// the user's innermost line, or else the nearest thing to one. Frames are innermost first.
func UserFrame(frames []snapshot.Frame) int { return placeOf(frames, nil) }

// placeOf is UserFrame. With a call, the frames start at the one that made it.
func placeOf(frames []snapshot.Frame, call *snapshot.Call) int {
	from := afterHandler(frames, call != nil && ClassOf(call.Name) == Abort)
	frames = frames[from:]
	// The names in a stripped executable are those of templates that it happens to export.
	stripped := slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return IsUsers(f) && f.Function == "" })
	for _, will := range []func(snapshot.Frame) bool{
		IsUsersLine,
		func(f snapshot.Frame) bool { return IsUsers(f) && f.Function != "" && !stripped },
		func(f snapshot.Frame) bool {
			return f.Origin == snapshot.OriginProgram && f.File != "" && f.Module == "python"
		},
	} {
		if i := slices.IndexFunc(frames, will); i >= 0 {
			return from + i
		}
	}
	if i := installedPlace(frames, call != nil && from == 0); i >= 0 {
		return from + i
	}
	return -1
}

// installedPlace chooses among frames of which none is the user's, or returns -1.
func installedPlace(frames []snapshot.Frame, inCall bool) int {
	// All that the user knows of is what the run-time has called, such as a library's handler for exit.
	for i, f := range slices.Backward(frames) {
		if IsRecognisable(f) && slices.ContainsFunc(frames[i:], func(f snapshot.Frame) bool { return isQuit(f) || RuntimeOf(f.Module) == Python }) {
			return i
		} else if IsRecognisable(f) {
			break
		}
	}
	innermost := slices.IndexFunc(frames, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram })
	if innermost < 0 {
		return -1
	}
	passesOn := inCall || slices.ContainsFunc(frames[:innermost], func(f snapshot.Frame) bool { return IsLibrary(f.Origin) || isQuit(f) })
	wrapper := -1
	for i, f := range frames {
		switch {
		case !IsRecognisable(f):
		case passesOn && isWrapper(f.Function):
			wrapper = i
		default:
			return i
		}
	}
	// With no name that tells, an address does.
	for i := wrapper + 1; i < len(frames) && !IsStartUp(frames[i]); i++ {
		if f := frames[i]; f.Origin == snapshot.OriginProgram && f.Function == "" && f.CallAt != 0 {
			return i
		}
	}
	return wrapper
}

var (
	// nameWord matches a word of a name in snake_case or CamelCase.
	nameWord = regexp.MustCompile(`[A-Z]*[a-z]+|[A-Z]+`)
	// wrapperWord matches the words for passing messages, and for giving up.
	wrapperWord = regexp.MustCompile(`(?i)^(mpi?|\w*pstream|operator|i?send(recv)?|i?recv|(all)?(reduce|gather|scatter)v?|alltoallv?|bcast|broadcast|barrier|wait(all|any)?|` +
		`abort|exit|(io)?errore?|errquit|fatal|die|terminate|assert)$`)
)

// isWrapper reports whether a function is named like an application's own layer over the
// library's calls, or its way to report an error. Every call or abort would have that same place.
func isWrapper(function string) bool {
	if open, end := strings.Index(function, "<"), strings.LastIndex(function, ">"); open >= 0 && end > open {
		function = function[:open] + function[end:]
	}
	return slices.ContainsFunc(nameWord.FindAllString(function, -1), wrapperWord.MatchString)
}

// NameOf returns a frame's function, or else its address.
func NameOf(f snapshot.Frame) string {
	if f.Function != "" {
		return f.Function
	}
	return AddressOf(f)
}

// AddressOf writes where in its module a frame is, like "pw.x+0x4f2a1". For a frame with
// no CallAt that is where its function starts.
func AddressOf(f snapshot.Frame) string {
	return fmt.Sprintf("%s+%#x", cmp.Or(f.Module, "?"), cmp.Or(f.CallAt, f.Offset))
}

// IsRecognisable reports whether a frame is the program's, and has a name that its user would
// know: not that of an operator, or of a binding's glue.
func IsRecognisable(f snapshot.Frame) bool {
	glue := []string{"__pyx_", "__Pyx_", "pybind11::", "nanobind::", "_wrap_", "f2py_", "std::", "__gnu_cxx::", "<"}
	isGlue := func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }
	special := strings.HasPrefix(f.Function, "__") && strings.HasSuffix(f.Function, "__")
	return f.Origin == snapshot.OriginProgram && f.Function != "" && (IsUsersLine(f) || !special && !slices.ContainsFunc(glue, isGlue))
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
	i := placeOf(frames, call)
	if i < 0 {
		return
	}
	f := frames[i]
	call.Function, call.Path, call.Line, call.File, call.Via = NameOf(f), f.File, f.Line, "", Via(frames, i)
	if slices.ContainsFunc(frames[:i], func(f snapshot.Frame) bool { return f.Signal }) { // a handler has made the call
		call.Via = ""
	}
	if f.File != "" {
		call.File = path.Base(f.File)
	}
}

// outlined matches what compilers add to the name of a part of a function, such as an OpenMP region.
var outlined = regexp.MustCompile(`(\._omp_fn|\.omp_outlined|\.omp_par|\.part|\.isra|\.constprop|\.cold| \[clone ).*$`)

// WorkFrame returns the frame to which a profile charges a stack, with a name that is the same all
// through its function. It is zero for an empty stack.
func WorkFrame(frames []snapshot.Frame) (f snapshot.Frame) {
	// The user's own line, unless a whole application runs below it.
	i := UserFrame(frames)
	if i < 0 || frames[i].File == "" || frames[i].Function == "main" {
		i = cmp.Or(1+slices.IndexFunc(frames, IsRecognisable), 1+i) - 1
	}
	// Without a name, the function that runs says more than one that has called it.
	if innermost := slices.IndexFunc(frames, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram }); i < 0 || frames[i].Function == "" {
		i = max(innermost, 0)
	}
	if i >= len(frames) {
		return f
	}
	f = frames[i]
	f.CallAt = 0
	f.Function = outlined.ReplaceAllString(NameOf(f), "")
	return f
}
