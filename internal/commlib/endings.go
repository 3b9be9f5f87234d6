package commlib

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// This file knows the frames at either end of a process's life.

var (
	raises = regexp.MustCompile(`^(_*GI_)?_*(raise|gsignal|kill|tgkill|pthread_kill\w*)$`)
	quits  = regexp.MustCompile(`^(_*GI_)?_*(abort|exit|Exit)$`)
)

func isRaise(f snapshot.Frame) bool {
	return f.Origin == snapshot.OriginSystem && raises.MatchString(f.Function)
}

func isQuit(f snapshot.Frame) bool {
	return f.Origin == snapshot.OriginSystem && quits.MatchString(f.Function)
}

func isAbortCall(f snapshot.Frame) bool {
	return IsLibrary(f.Origin) && ClassOf(CallNamed(f.Function)) == Abort
}

// IsStartUp reports whether a frame is the C library's that starts a program.
func IsStartUp(f snapshot.Frame) bool { return strings.HasPrefix(f.Function, "__libc_start_") }

// afterHandler returns the index of the frame that a signal interrupted, if its handler only passes the
// signal on, or is an installed one that ends the process; or else 0. With aborting, the stack
// is known to lead to the end of the job.
func afterHandler(frames []snapshot.Frame, aborting bool) (at int) {
	for i, f := range frames {
		if !f.Signal || i == len(frames)-1 {
			continue
		}
		handler := frames[at:i]
		ends := aborting || slices.ContainsFunc(handler, isQuit) || slices.ContainsFunc(handler, isAbortCall)
		hasLine := slices.ContainsFunc(handler, IsUsersLine)
		if (ends && hasLine) || (!ends && !slices.ContainsFunc(handler, isRaise)) {
			break
		}
		at, aborting = i+1, false
	}
	return at
}

// FromCause returns the stack of a failing thread without what only carries the failure out: the
// handlers of its signal, and the inside of a library's abort or of its handler for fatal errors.
func FromCause(frames []snapshot.Frame) []snapshot.Frame {
	frames = frames[afterHandler(frames, false):]
	for i, f := range slices.Backward(frames) {
		switch {
		case isAbortCall(f), isQuit(f) && (i+1 == len(frames) || !IsLibrary(frames[i+1].Origin)) && !runsProgram(frames[:i]):
			return frames[i:]
		case (IsFatalHandler(f) || IsErrorPath(f)) && i+1 < len(frames):
			return frames[i+1:]
		}
	}
	return frames
}

// runsProgram reports whether any of the frames is not the system's, as in a handler that exit has called.
func runsProgram(frames []snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f snapshot.Frame) bool { return f.Origin != snapshot.OriginSystem })
}
