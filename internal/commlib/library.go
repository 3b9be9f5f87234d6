// Package commlib describes each communication library: which modules and
// threads are its own, which functions it has, and how each of them waits. With
// that it sorts the frames of a stack, and tells whether a thread is idle.
//
// Whatever a description does not cover is reported as unknown, never as harmless.
package commlib

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/snapshot"
)

// Library describes one communication library.
type Library struct {
	// ID stands for it in snapshots.
	ID snapshot.Library
	// Name is that of the software, as in "you have no running MPI job".
	Name string
	// Terms are its words. A layered library has MPI's.
	Terms Terms
	// Origin is given to its frames.
	Origin snapshot.Origin

	// Layered is set for one that is built on MPI, so that messages need not name it.
	Layered bool

	// Embedded is set for one that is a small part of a module with other uses. Having
	// loaded that makes no process a rank, and a rank may exit with no final call.
	Embedded bool
	// Markers are symbols of which the module with the library's interface
	// defines at least one.
	Markers []string
	// FilePrefix usually starts that module's name. It is a hint of where to look
	// first, and never makes a module the library's.
	FilePrefix string
	// Parts are symbols that its other modules export: language bindings, and the
	// layers below it.
	Parts []string
	// PluginFolders lie beside one of those modules, and hold what it loads.
	PluginFolders []string
	// Internals matches the library's functions where it is linked statically.
	Internals *regexp.Regexp
	// Threads matches the threads that an embedded library starts for itself, by their
	// names or by the functions that they run.
	Threads *regexp.Regexp
	// BackendPrefix starts the name of another module in which such threads may run.
	BackendPrefix string
	// Scripts matches the source files of its bindings for Python.
	Scripts *regexp.Regexp
	// InlinePrefix starts the names of its functions that a header puts into the program.
	InlinePrefix string

	// CallName returns the name in Calls that a symbol stands for, or "". It may
	// ask what the module with the interface defines.
	CallName func(symbol string, defines func(string) bool) string
	// ScriptCallName, if set, returns the name in Calls that a function of Scripts gives
	// to the native call inside it, or "".
	ScriptCallName func(function, native string) string
	// DeviceCallName is set for a library whose operations run on a GPU. It returns the name in Calls
	// that a symbol of any module stands for, or "".
	DeviceCallName func(symbol string) string
	// JumpTargets are where calls go on without a frame of their own.
	JumpTargets map[string]string
	// Calls has a row for each function of the interface.
	Calls map[string]Call
	// Polls are the calls that programs wait by looping on, the commonest first.
	Polls []string
	// EqualResults are the collectives, as its queues name them, whose result is of one
	// size on all members.
	EqualResults []string
	// ProgressLoops advance all of a rank's communication, whatever the call.
	ProgressLoops []string
	// WaitLoops start the names of other functions that run only while a call waits.
	WaitLoops []string
	// FatalHandlers matches the functions in which the library ends the job.
	FatalHandlers *regexp.Regexp
	// AbortMessage matches the text that the library makes on the stack as it aborts. Its groups
	// are the code and, after a fatal error, the function without its prefix.
	AbortMessage *regexp.Regexp
	// ErrorPrefix starts the names of those that deal with an error.
	ErrorPrefix string

	// Hooks start the names of the functions with which a program has the library's threads or
	// progress loop run its own code, or talks to the layers below the library.
	Hooks []string
	// LoaderWait matches "file:function" of the Python frame that waits for its data loader's workers.
	LoaderWait *regexp.Regexp
	// Rendezvous is set if its start-up is written in Python.
	Rendezvous *RendezvousNames
	// AttemptVariable and RestartsVariable name the environment variables in which its launcher
	// says how often it has restarted the job, and how often it may.
	AttemptVariable, RestartsVariable string
	// Rethrowing matches "file:function" of the Python frames that let any error pass.
	Rethrowing *regexp.Regexp

	// OwnSignals has the signal that a product catches for itself, by the start of its name.
	OwnSignals map[string]string

	// Settings matches the environment variables that tune the library.
	Settings *regexp.Regexp
	// PerRankSettings matches those among them that differ between ranks by design.
	PerRankSettings *regexp.Regexp
}

// RendezvousNames are the variables that say how a rank meets the others, in the frames that Frames matches as "file:function".
type RendezvousNames struct {
	Frames                 *regexp.Regexp
	Rank, Size, Host, Port string
}

// RendezvousIn returns the names of those variables if a Python frame may have them, or else nil.
func RendezvousIn(f snapshot.Frame) *RendezvousNames {
	for _, l := range Libraries {
		if l.Rendezvous != nil && l.Rendezvous.Frames.MatchString(f.File+":"+f.Function) {
			return l.Rendezvous
		}
	}
	return nil
}

// Libraries are all that pdbg knows.
var Libraries = []*Library{MPI, OpenSHMEM, Coarrays, PyTorch, NCCL}

func anyLibrary(holds func(*Library) bool) bool { return slices.ContainsFunc(Libraries, holds) }

// Names lists the libraries for a message, like "MPI or PyTorch".
func Names() string {
	var names []string
	for _, l := range Libraries {
		if !l.Layered && !l.OnDevice() {
			names = append(names, l.Name)
		}
	}
	return strings.Join(names, " or ")
}

// NamedLikeLibrary reports whether a file has the usual name of a library. It is
// for processes whose modules cannot be read.
func NamedLikeLibrary(file string) bool {
	return anyLibrary(func(l *Library) bool { return !l.Embedded && l.namesFile(file) })
}

// IsLibrary reports whether an origin is that of a communication library.
func IsLibrary(origin snapshot.Origin) bool {
	return anyLibrary(func(l *Library) bool { return l.Origin == origin })
}

// IsSetting reports whether an environment variable tunes a library or OpenMP,
// and should be the same on all ranks.
func IsSetting(name string) bool {
	is, known := settingByName.Load(name)
	if !known {
		is = name == "OMP_NUM_THREADS" || name == "OMP_WAIT_POLICY" || anyLibrary(func(l *Library) bool {
			return l.Settings.MatchString(name) && !l.PerRankSettings.MatchString(name)
		})
		settingByName.Store(name, is)
	}
	return is.(bool)
}

// settingByName has the answers of IsSetting, as all ranks have the same variables.
var settingByName sync.Map

// IsProgressLoop reports whether a function advances all of a rank's communication.
func IsProgressLoop(function string) bool {
	return anyLibrary(func(l *Library) bool { return slices.Contains(l.ProgressLoops, function) })
}

// InWaitLoop reports whether a stack shows a library waiting, as opposed to
// copying or reducing data.
func InWaitLoop(frames []snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f snapshot.Frame) bool {
		name := strings.TrimPrefix(f.Function, "__")
		startsName := func(loop string) bool { return strings.HasPrefix(name, loop) }
		return anyLibrary(func(l *Library) bool {
			return slices.ContainsFunc(l.ProgressLoops, startsName) || slices.ContainsFunc(l.WaitLoops, startsName)
		})
	})
}

// IsFatalHandler reports whether a frame is one in which a library ends the job.
func IsFatalHandler(f snapshot.Frame) bool {
	return anyLibrary(func(l *Library) bool { return f.Origin == l.Origin && l.FatalHandlers.MatchString(f.Function) })
}

// IsErrorPath reports whether a frame is one in which a library handles an error, fatal or not.
func IsErrorPath(f snapshot.Frame) bool {
	return anyLibrary(func(l *Library) bool {
		return f.Origin == l.Origin && l.ErrorPrefix != "" && strings.HasPrefix(f.Function, l.ErrorPrefix)
	})
}

// Hooks returns those of all libraries.
func Hooks() (all []string) {
	for _, l := range Libraries {
		all = append(all, l.Hooks...)
	}
	return all
}

// HasTimeLimit reports whether a call gives up by itself.
func HasTimeLimit(call string) bool {
	return Defining(call).Terms.Timeout != ""
}

// HasEqualResults reports whether a collective, as a library's queues name it, has a result
// of one size on all members.
func HasEqualResults(collective string) bool {
	return anyLibrary(func(l *Library) bool { return slices.Contains(l.EqualResults, collective) })
}

// WaitsForLoader reports whether a Python frame waits for a batch from a data loader's workers.
func WaitsForLoader(f snapshot.Frame) bool {
	return anyLibrary(func(l *Library) bool { return l.LoaderWait != nil && l.LoaderWait.MatchString(f.File+":"+f.Function) })
}

// MayRestart reports whether a rank's environment says that its launcher would start the
// job again after a failure.
func MayRestart(getenv func(name string) string) bool {
	return anyLibrary(func(l *Library) bool {
		if l.RestartsVariable == "" {
			return false
		}
		attempt, _ := strconv.Atoi(getenv(l.AttemptVariable)) // an unset one counts as 0
		restarts, _ := strconv.Atoi(getenv(l.RestartsVariable))
		return attempt < restarts
	})
}

// Rethrows reports whether a Python frame is known to let an error pass, whatever handlers it has.
func Rethrows(f snapshot.Frame) bool {
	return anyLibrary(func(l *Library) bool { return l.Rethrowing != nil && l.Rethrowing.MatchString(f.File+":"+f.Function) })
}

// CatchesItself reports whether a product, named as in snapshot.Job.MPI, has a
// handler of its own for a signal.
func CatchesItself(product, signal string) bool {
	for _, l := range Libraries {
		for name, own := range l.OwnSignals {
			if own == signal && strings.HasPrefix(product, name) {
				return true
			}
		}
	}
	return false
}

// standardScript matches the files of Python's own library.
var standardScript = regexp.MustCompile(`^<frozen |/lib/python[\d.]+t?/([^/]+|(concurrent|multiprocessing|importlib|asyncio)/.*)\.py$`)

// IsImporting reports whether a Python frame is one of those that import a module.
func IsImporting(f snapshot.Frame) bool { return strings.HasPrefix(f.File, "<frozen importlib") }

// ScriptOrigin says whose a Python file is.
func ScriptOrigin(file string) snapshot.Origin {
	for _, l := range Libraries {
		if l.Scripts.MatchString(file) {
			return l.Origin
		}
	}
	if standardScript.MatchString(file) {
		return snapshot.OriginSystem
	}
	return snapshot.OriginProgram
}

// InlineOrigin says whose a function is that was compiled into code of another origin.
func InlineOrigin(function string, around snapshot.Origin) snapshot.Origin {
	for _, l := range Libraries {
		if l.InlinePrefix != "" && strings.HasPrefix(function, l.InlinePrefix) {
			return l.Origin
		}
	}
	return around
}

func (l *Library) namesFile(file string) bool {
	return l.FilePrefix != "" && strings.HasPrefix(file, l.FilePrefix)
}

// ScriptCall returns the best name of a call, given the frames around it, innermost first.
// It makes those frames the library's that lie inside the function of that name.
func ScriptCall(native string, around []snapshot.Frame) string {
	name := native
	for i, f := range around {
		if IsUsers(f) {
			break
		}
		for _, l := range Libraries {
			if l.ScriptCallName == nil || !l.Scripts.MatchString(f.File) {
				continue
			}
			name = cmp.Or(l.ScriptCallName(f.Function, native), name)
			for k := range around[:i] {
				around[k].Origin, around[k].Installed = l.Origin, false
			}
		}
	}
	return name
}

// EndsLibrary reports whether a call is a library's final one, or that of a session.
func EndsLibrary(call string) bool { return ClassOf(call) == Finalize || call == SessionEnd }
