package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words why a rank has failed.

// reason returns the sentences that follow a failure's summary, each after a space, and the advice that the reason calls for.
func (x *Explainer) reason(why detect.Why, r *proof.Rank, fail *snapshot.Failure) (sentences, advice string) {
	if len(why.Limits) > 0 {
		return limitsWords("It", why.Limits)
	}
	a, inCall := fail.Access, fail.Call != nil && !fail.Call.Callback
	checkArguments := func(otherwise string) string {
		if inCall {
			return "The fault is inside " + x.terms.Name + ": check the buffers, counts and datatypes given to this call and to pending requests."
		}
		return otherwise
	}
	switch why.Reason {
	case snapshot.ReasonStackOverflow, snapshot.ReasonRecursion:
		return x.overflow(why, fail.Overflow)
	case snapshot.ReasonTruncatedFile:
		return fmt.Sprintf(" The mapped file %s is too short: it has %s, and the access was at byte %s.", a.Mapping, wording.Bytes(int64(a.Size)), wording.Number(int64(a.Offset))),
			"The file was truncated or overwritten while in use, or never made that long. To replace a file that a job uses, remove it first."
	case snapshot.ReasonHandles:
		return handlesUsedUp(why.Handle, r)
	case snapshot.ReasonArithmetic:
		return arithmetic(strings.Fields(fail.SignalCode))
	case snapshot.ReasonNullPointer:
		return " That is a null pointer" + nullOffset(fail) + ".", checkArguments("Look for a pointer that was never set, or an array that was never allocated.")
	case snapshot.ReasonForeignHandle:
		address, _ := detect.Address(fail)
		sort, other := commlib.ForeignHandle(x.job.MPI, address)
		return fmt.Sprintf(" That is a handle of another MPI: what %s uses for a %s was taken for a pointer.", other, sort),
			"The calling code was compiled with the mpi.h of " + other + " or one of its kin. Rebuild it with the MPI that the job runs on."
	case snapshot.ReasonPastMapping:
		return fmt.Sprintf(" That is just past the end of %s, by %s.", mappingName(a), wording.Bytes(int64(a.Offset))),
			checkArguments("Look for an index beyond its array's bounds, or an array that has been freed.")
	case snapshot.ReasonReadOnly:
		return " That is in a read-only part of " + mappingName(a) + ".", checkArguments("Look for a write to a constant, such as a literal that was passed as an argument.")
	}
	switch {
	case fail.Kind != snapshot.Crash:
	case a != nil && a.Place == snapshot.AccessInFile:
		return " That is in the mapped file " + a.Mapping + ", whose file system did not provide the page.", ""
	case a != nil && a.Place == snapshot.AccessUnmapped:
		return " Nothing is mapped at that address.", checkArguments("")
	case fail.SignalCode == "SI_KERNEL" && fail.Signal == "SIGSEGV":
		return " The processor refused the access, as it does for a value that is no address, or a misaligned vector.", checkArguments("")
	case fail.SignalCode == "BUS_MCEERR_AR":
		return " The kernel reports a hardware error in that memory.", "Exclude the node, and tell its administrator."
	}
	return "", ""
}

var arithmeticFaults = map[string]string{
	"FPE_INTDIV": "an integer division by zero, or of the lowest integer by -1",
	"FPE_INTOVF": "an integer overflow",
	"FPE_FLTDIV": "a floating-point division by zero",
	"FPE_FLTOVF": "a floating-point overflow",
	"FPE_FLTUND": "a floating-point underflow",
	"FPE_FLTRES": "an inexact floating-point result",
	"FPE_FLTINV": "an invalid floating-point operation",
}

func arithmetic(codes []string) (sentences, advice string) {
	var faults []string
	for _, code := range codes {
		faults = append(faults, cmp.Or(arithmeticFaults[code], code))
	}
	switch {
	case len(codes) > 1:
		advice = "The flag of an earlier exception hides which. Call feclearexcept before enabling the traps."
	case codes[0] == "FPE_FLTINV":
		advice = "Look for 0/0, the root or logarithm of a negative number, or a NaN among the operands."
	}
	return " It was " + strings.Join(faults, ", or ") + ".", advice
}

func nullOffset(fail *snapshot.Failure) string {
	if address, _ := detect.Address(fail); address > 0 {
		return " plus " + wording.Bytes(int64(address))
	}
	return ""
}

func mappingName(a *snapshot.Access) string {
	names := map[string]string{"[heap]": "the heap", "[stack]": "the stack", "": "an anonymous mapping of " + wording.Memory(a.Size)}
	return cmp.Or(names[a.Mapping], "the mapping of "+a.Mapping)
}

func (x *Explainer) overflow(why detect.Why, o *snapshot.Overflow) (sentences, advice string) {
	var room string
	switch size := wording.Memory(o.Size); {
	case o.Stack == snapshot.StackOfOpenMP:
		room = fmt.Sprintf("an OpenMP thread has %s of stack (%s)", size, cmp.Or(o.Setting, "OMP_STACKSIZE is not set"))
		advice = "Set OMP_STACKSIZE higher on every rank, such as OMP_STACKSIZE=512M."
	case o.Stack == snapshot.StackOfThread:
		room, advice = "the thread has "+size+" of stack", "Give the thread more with pthread_attr_setstacksize. Its default is `ulimit -s`, but small if that is unlimited."
	case o.Stack == "":
		room, advice = "it is not known on which thread", "Raise `ulimit -s` for the main thread, and OMP_STACKSIZE for OpenMP's."
	case o.Size == 0:
		room = "the stack has no limit, and has run into other memory"
	default:
		room, advice = "`ulimit -s` allows the main thread "+size, "Raise it, as with `ulimit -s unlimited`, or put the large arrays on the heap."+onEveryNode
	}
	lead := " It is a stack overflow"
	if o.Inferred {
		lead = " It is probably a stack overflow"
	}
	if why.Reason == snapshot.ReasonRecursion {
		return lead + ", by recursion in " + wording.Name(why.Function) + ": " + room + ".", "Check that the recursion ends. If it is meant to be this deep, it needs more stack. " + advice
	}
	if t := x.FailingThread(); t != nil && !o.Inferred {
		lead += wording.Around(" in ", wording.Name(x.job.ProgramFrame(t).Function), "")
	}
	if o.Size > 0 && o.Needed > o.Size+o.Size/20 {
		room += ", and it needed at least " + wording.Memory(o.Needed)
	}
	if o.Inferred {
		advice += " " + forTheLine
	}
	return lead + ": " + room + ".", advice
}

func handlesUsedUp(h commlib.Handle, r *proof.Rank) (sentences, advice string) {
	sentences = " The library has run out of communicators"
	if h == commlib.RequestHandle {
		sentences = " The library has run out of requests"
	} else if r.Comms > 0 {
		sentences += ": the rank holds " + wording.Number(int64(r.Comms))
	}
	if h == commlib.WindowHandle || h == commlib.FileHandle {
		sentences += ", and each " + h.Name + " takes one"
	}
	return sentences + ".", fmt.Sprintf("This line makes a %s. Release each with %s, here and wherever else they are made.", h.Name, h.Release)
}
