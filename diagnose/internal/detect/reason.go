package detect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file says why a rank has failed, where the evidence shows that.

const (
	// nullRange is the addresses that are a null pointer and an offset. The kernel maps nothing there.
	nullRange = 64 << 10
	// manyCalls is more calls of one function on a stack than a program has without running away.
	manyCalls = 200
	// manyComms is fewer communicators than any library allows, and more than a program has a use for.
	manyComms = 1000
)

// Why is the reason of a failure. It is zero if there is no evidence of one.
type Why struct {
	Reason snapshot.Reason
	// Limits are those that account for the failure. There are several if the evidence does not tell which.
	Limits []snapshot.Limit
	// Function is the one that recurs.
	Function string
	// Handle is what has run out.
	Handle commlib.Handle
}

// WhyFailed returns the reason of the job's failure, which must be a rank's.
func WhyFailed(j *facts.Job) Why {
	fail := j.Snapshot.Failure
	r := j.Rank(fail.Rank).Rank
	if t := j.FailingThread(); t != nil && fail.Overflow != nil {
		if function := recurring(j.Snapshot.Frames(t)); function != "" {
			return Why{Reason: snapshot.ReasonRecursion, Function: function}
		}
		return Why{Reason: snapshot.ReasonStackOverflow}
	}
	if fail.Access != nil && fail.Access.Place == snapshot.AccessPastFile {
		return Why{Reason: snapshot.ReasonTruncatedFile}
	}
	if fail.Kind == snapshot.Killed && r.OutOfMemory() {
		return Why{Reason: snapshot.ReasonMemory}
	}
	if handle, usedUp := handlesUsedUp(j, r, fail); usedUp {
		return Why{Reason: snapshot.ReasonHandles, Handle: handle}
	}
	if limits := Likeliest(slices.DeleteFunc(slices.Clone(r.Limits), func(l snapshot.Limit) bool { return !accountsFor(j, l, fail) })); len(limits) > 0 {
		return Why{Reason: limits[0].Kind, Limits: limits}
	}
	return Why{Reason: sortOfFault(j, fail)}
}

// Likeliest returns the limits at which a call was refused, if there are any, and otherwise all.
func Likeliest(limits []snapshot.Limit) []snapshot.Limit {
	if refused := slices.DeleteFunc(slices.Clone(limits), func(l snapshot.Limit) bool { return !l.Refused }); len(refused) > 0 {
		return refused
	}
	return limits
}

// accountsFor reports whether a failure is of a sort that a limit leads to. A call that is refused returns an
// error, at which the program gives up; or it returns NULL or -1, which the program uses unchecked.
func accountsFor(j *facts.Job, l snapshot.Limit, fail *snapshot.Failure) bool {
	address, known := Address(fail)
	unchecked := known && (address < nullRange || -address < nullRange)
	switch {
	case fail.Kind == snapshot.Killed:
		return l.Refused && (l.Kind == snapshot.ReasonFileSize || l.Kind == snapshot.ReasonCPUTime)
	case l.Kind == snapshot.ReasonMemory: // that limit refuses no call
		return false
	case fail.Access != nil && fail.Access.Place == snapshot.AccessInFile:
		return l.File == fail.Access.Mapping
	case fail.Signal == "SIGBUS" && fail.Address == "":
		return l.Kind == snapshot.ReasonShmFull
	case fail.Kind == snapshot.Abort && blamesArguments(j, fail):
		return false
	case fail.Kind == snapshot.Abort && l.Kind == snapshot.ReasonShmFull && fail.Call != nil && commlib.SharedMemoryFor(fail.Call.Name) > 0:
		return true
	case fail.Kind == snapshot.Abort, fail.Signal == "SIGABRT":
		return l.Refused || l.Path == "" || l.File != ""
	case unchecked:
		return l.Refused || l.Path == ""
	}
	return l.Refused && !known && fail.Signal == "SIGSEGV" && fail.SignalCode == ""
}

// blamesArguments reports whether the library has named a mistake in a call.
func blamesArguments(j *facts.Job, fail *snapshot.Failure) bool {
	if fail.Call == nil || fail.Code == nil || fail.Complaint != "" || commlib.ClassOf(fail.Call.Name) == commlib.Abort || commlib.ClassOf(fail.Call.Name) == commlib.Init {
		return false
	}
	class := commlib.ErrorClass(j.Snapshot.MPI, *fail.Code)
	return commlib.ErrorMeaning(class) != "" && class != "MPI_ERR_NO_MEM" && class != "MPI_ERR_WIN"
}

func handlesUsedUp(j *facts.Job, r *snapshot.Rank, fail *snapshot.Failure) (commlib.Handle, bool) {
	if fail.Call == nil || fail.Kind != snapshot.Abort || blamesArguments(j, fail) {
		return commlib.Handle{}, false
	}
	if fail.Complaint == commlib.NoRequestLeft {
		return commlib.RequestHandle, true
	}
	handle, takesComm := commlib.HandleMadeBy(fail.Call.Name)
	return handle, takesComm && (r.Comms >= manyComms || fail.Complaint == commlib.NoCommLeft)
}

// Address returns the address of a bad access to memory.
func Address(fail *snapshot.Failure) (address uint64, known bool) {
	address, err := strconv.ParseUint(fail.Address, 0, 64)
	return address, err == nil && fail.SignalCode != "SI_KERNEL" && (fail.Signal == "SIGSEGV" || fail.Signal == "SIGBUS")
}

func sortOfFault(j *facts.Job, fail *snapshot.Failure) snapshot.Reason {
	address, known := Address(fail)
	handle, _ := commlib.ForeignHandle(j.Snapshot.MPI, address)
	switch {
	case strings.HasPrefix(fail.SignalCode, "FPE_"):
		return snapshot.ReasonArithmetic
	case !known:
	case address < nullRange:
		return snapshot.ReasonNullPointer
	case handle != "" && fail.Call != nil && !fail.Call.Callback:
		return snapshot.ReasonForeignHandle
	case fail.Access == nil:
	case fail.Access.Place == snapshot.AccessPastMapping:
		return snapshot.ReasonPastMapping
	case fail.Access.Place == snapshot.AccessReadOnly:
		return snapshot.ReasonReadOnly
	}
	return ""
}

// recurring returns the innermost function that has a great many calls on a stack, or "". One with no
// name goes by its module.
func recurring(frames []snapshot.Frame) string {
	type function struct {
		name, module string
		offset       uint64
	}
	calls := map[function]int{}
	for _, f := range frames {
		calls[function{f.Function, f.Module, f.Offset}]++
	}
	for _, f := range frames {
		switch {
		case calls[function{f.Function, f.Module, f.Offset}] < manyCalls:
		case f.Function != "":
			return f.Function
		default:
			return "a function of " + f.Module
		}
	}
	return ""
}
