package explain

import (
	"cmp"
	"fmt"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

const forTheLine = "For the line, run it again with --catch-all."

// Outlived is the warning about a failure after which the command went on.
func (x *Explainer) Outlived() snapshot.Finding {
	f := x.Failure()
	f.Summary += " The command went on."
	return f
}

// Failure explains the first failure of a job.
func (x *Explainer) Failure() snapshot.Finding {
	fail := x.job.Failure
	if !x.InJob(fail.Rank) && fail.Kind == snapshot.Crash {
		f := x.finding(fail.Kind, snapshot.RankSet{})
		f.Summary = "A rank crashed" + bySignal(fail) + ", by the launcher's status. pdbg did not see which, or where."
		f.Advice = "See the launcher's output. " + forTheLine
		return f
	}
	if !x.InJob(fail.Rank) && fail.Kind == snapshot.Abort {
		f := x.finding(fail.Kind, snapshot.RankSet{})
		f.Summary = "The launcher killed the ranks and exited" + code(" with status %d", fail.Code) + ", as it does when a rank aborts. pdbg did not see which did."
		f.Advice = "The library's or the launcher's own message is in the job's output."
		return f
	}
	if !x.InJob(fail.Rank) {
		f := x.finding(fail.Kind, snapshot.RankSet{})
		f.Summary = "The launcher's process " + cmp.Or(fail.Process, "of this job") + " ended before the ranks did" + bySignal(fail) + "."
		f.Advice = "Check the launcher's own output, its node, and the scheduler's limits."
		unread := x.Where(func(r *proof.Class) bool {
			return r.State == snapshot.StateExited && r.Exit == nil && r.Phase != snapshot.PhaseFinalized
		})
		if unread.IsZero() {
			f.Advice = "The ranks are not at fault. " + f.Advice
		} else {
			f.Advice = "A launcher also ends when a rank aborts, and " + wording.Ranks(unread) + " ended unread. " + f.Advice
		}
		return f
	}
	r := x.Rank(fail.Rank)
	ranks := snapshot.NewRankSet(fail.Rank)
	f := x.finding(fail.Kind, ranks)
	f.Waiting = x.Where(func(other *proof.Class) bool { return len(other.Waits) > 0 }).Minus(ranks)
	e := x.failureSite(r, fail)
	at := ""
	if e.File != "" {
		at = " at " + wording.Line(e.File, e.Line)
	} else if e.Function != "" {
		at = " in " + wording.Name(e.Function)
	}
	why := detect.WhyFailed(x.Job)
	switch who, t := fmt.Sprintf("Rank %d", fail.Rank), x.FailingThread(); {
	case fail.Kind == snapshot.Crash && at == "":
		f.Summary, f.Advice = who+" crashed"+bySignal(fail)+".", "See the rank's output. "+forTheLine
	case fail.Kind == snapshot.Crash && t != nil && t.LastCall && t.ID == r.PID && x.job.ProgramFrame(t).Module != "python":
		f.Summary = who + " crashed" + bySignal(fail) + ". The last call that its main thread made was" + at + "."
		f.Advice = "The fault is in that call, after it, or on another thread. " + forTheLine
	case fail.Kind == snapshot.Killed && len(why.Limits) > 0:
		f.Summary = who + " was killed" + bySignal(&snapshot.Failure{Signal: fail.Signal}) + "."
	case fail.Kind == snapshot.Killed && x.killedTogether(fail):
		f.Summary = who + " was killed" + bySignal(fail) + ", and other ranks with it."
		f.Advice = "A launcher does that when a rank aborts or meets a fatal error, and a scheduler at a limit. See the job's output."
	case fail.Kind == snapshot.Crash:
		f.Summary, f.Advice = who+" crashed"+bySignal(fail)+at+".", crashAdvice(fail)
	case fail.Kind == snapshot.Killed:
		f.Summary = who + " was killed" + bySignal(fail)
		verdict, advice := memoryVerdict(r.Rank)
		f.Summary, f.Advice = f.Summary+verdict+".", advice
		e.Details = append(e.Details, memoryHistory(r.Memory)...)
	case fail.Kind == snapshot.Abort && x.abortsFromHandler(t):
		f.Summary, f.Advice, e = x.handledSignal(fail, t, e)
	case fail.Call != nil && fail.Call.Name == "MPI_Abort":
		f.Summary = who + " called MPI_Abort" + code(" with code %d", fail.Code) + at + "."
		f.Advice = "The program gave up on purpose. See the condition that leads to this call, and the rank's output."
	case fail.Call != nil && neverInitialized(r, fail) && commlib.ClassOf(fail.Call.Name) != commlib.Init:
		f.Summary = who + " called " + fail.Call.Name + at + " before " + x.terms.Init + ", which is a fatal error."
		f.Advice = "Call " + x.terms.Init + " first. In C++, look also at the constructors of global objects."
	case fail.Call != nil && r.Phase == snapshot.PhaseFinalized && commlib.ClassOf(fail.Call.Name) != commlib.Finalize:
		f.Summary = who + " called " + fail.Call.Name + at + " after " + x.terms.Final + ", which is a fatal error."
		f.Advice = "Make this call first. In C++, look also at the destructors of objects that outlive " + x.terms.Final + "."
	case fail.Call != nil:
		f.Summary = who + " met a fatal MPI error in " + wording.Through(fail.Call, fail.Call.Name) + at + x.errorClass(r, fail.Code) + "."
		f.Advice = "The library's own message is in the job's output."
		if class := commlib.ClassOf(fail.Call.Name); class != commlib.Init && class != commlib.Finalize {
			f.Advice = "Check the arguments of this call. " + f.Advice
		}
		if fail.Code != nil && commlib.ErrorClass(x.job.MPI, *fail.Code) == "MPI_ERR_TRUNCATE" {
			f.Advice += x.traceWould(ranks, "names the sender")
		}
	case r.Exit != nil && r.Exit.Signal != "":
		f.Summary, e = who+" aborted"+code(" with code %d", fail.Code)+".", snapshot.Evidence{Text: "abort", Details: e.Details[len(e.Details)-min(1, len(e.Details)):]}
		f.Advice = "MPI let it run on until the launcher killed it, so the line is lost. The library's own message is in the job's output."
	case !x.terms.MustFinalize:
		f.Summary, f.Advice = who+" exited"+code(" with status %d", fail.Code)+at+".", "See the rank's output for its reason."
	default:
		f.Summary = who + " exited" + code(" with status %d", fail.Code) + at + " without finalizing MPI."
		f.Advice = "See the rank's output for its reason."
	}
	if t := x.FailingThread(); t != nil {
		for _, frame := range x.job.Frames(t) {
			f.Advice = cmp.Or(x.terms.AdviceIfAborted[frame.Function], f.Advice)
		}
	}
	if sentences, advice := x.reason(why, r, fail); sentences != "" {
		f.Summary, f.Advice = f.Summary+sentences, advice
	}
	f.Reason, e.Details = why.Reason, append(e.Details, limitDetails(r.Limits, why.Limits)...)
	if t := r.Queues.Trace; t != nil && t.Exception != nil {
		f.Summary = raised(fail.Rank, t.Exception) + f.Summary
	}
	e.Ranks, e.Details = ranks, append(e.Details, x.noticeDetails(r)...)
	f.Evidence = []snapshot.Evidence{e}
	return f
}

// killedTogether reports whether other ranks had died of the same signal by the time of a
// failure, with no sign of who sent it or that memory ran out.
func (x *Explainer) killedTogether(fail *snapshot.Failure) bool {
	killed := x.Where(func(r *proof.Class) bool { return r.Exit != nil && r.Exit.Signal == fail.Signal })
	clause, _ := memoryVerdict(x.Rank(fail.Rank).Rank)
	return killed.Len() > 1 && fail.Sender == "" && clause == ""
}

// neverInitialized reports whether a rank failed before MPI_Init. Inside a call, MPICH's phase
// is unknown, as a session has no MPI_COMM_WORLD either; but its status tells.
func neverInitialized(r *proof.Rank, fail *snapshot.Failure) bool {
	noWorld := r.Phase == "" && r.World == nil && r.Queues.Engine != "" && r.Queues.Coverage == snapshot.CoverageNone
	return r.Phase == snapshot.PhaseBeforeInit || (noWorld && fail.Code != nil && *fail.Code == 1)
}

// errorClass words the status with which a fatal error ended a rank.
func (x *Explainer) errorClass(r *proof.Rank, status *int) string {
	if status == nil || commlib.IsAssertion(x.job.Failure.Complaint) { // its status is no class
		return ""
	}
	class := commlib.ErrorClass(x.job.MPI, *status)
	if class == "" || x.failedInOtherMPI() || r.Queues.HasGap(snapshot.GapNotInitialized) || r.Queues.HasGap(snapshot.GapFinalized) { // then it is a plain failure
		return code(" (status %d)", status)
	}
	return ": " + wording.Error(class)
}

func code(format string, n *int) string {
	if n == nil {
		return ""
	}
	return fmt.Sprintf(format, *n)
}

// bySignal words the signal of a failure, its address and its sender.
func bySignal(fail *snapshot.Failure) string {
	if fail.Signal == "" {
		return ""
	}
	text := " with " + fail.Signal
	if _, known := detect.Address(fail); known {
		text += " (address " + fail.Address + ")"
	}
	if fail.Sender != "" {
		text += " from " + fail.Sender
	}
	return text
}

// failureSite says where the failing thread was, with the top of its stack.
func (x *Explainer) failureSite(r *proof.Rank, fail *snapshot.Failure) snapshot.Evidence {
	e := snapshot.Evidence{Text: cmp.Or(fail.Signal, string(fail.Kind))}
	if t := x.FailingThread(); t != nil {
		if t.LastCall {
			e.Text += ", after its last call"
		}
		f := x.job.ProgramFrame(t)
		e.File, e.Line, e.Function = f.File, f.Line, f.Function
		e.Details = append(e.Details, x.stackLines(t)...)
	}
	if c := fail.Call; c != nil && !c.Callback {
		e.Text, e.File, e.Line, e.Function = wording.Through(c, c.Name), c.File, c.Line, c.Function
		if fail.Signal != "" {
			e.Text = fail.Signal + " inside " + c.Name
		}
	}
	if r.Host != "" {
		e.Details = append(e.Details, fmt.Sprintf("pid %d on %s", r.PID, r.Host))
	}
	return e
}

func crashAdvice(fail *snapshot.Failure) string {
	if fail.Signal == "SIGABRT" {
		return "A failed assertion, an uncaught exception or a damaged heap ends this way. See the rank's output."
	}
	return ""
}

// memoryVerdict says whether a killed rank's memory history explains its end.
func memoryVerdict(r *snapshot.Rank) (clause, advice string) {
	const outside = "Something outside the job ended it: check the scheduler's limits and the kernel's log (dmesg) on that node."
	history := r.Memory
	if len(history) == 0 {
		return "", outside
	}
	first, last := history[0], history[len(history)-1]
	switch {
	case r.OutOfMemory() && last.Limit > 0:
		return fmt.Sprintf(" for lack of memory, holding %s; its cgroup's limit is %s", wording.Memory(last.RSS), wording.Memory(last.Limit)), needMemory
	case r.OutOfMemory():
		return " for lack of memory, holding " + wording.Memory(last.RSS), needMemory
	case last.Limit > 0 && last.RSS > last.Limit/10*8:
		return fmt.Sprintf(", probably for lack of memory: it held %s of a limit of %s", wording.Memory(last.RSS), wording.Memory(last.Limit)), needMemory
	case last.RSS > 2*first.RSS && last.RSS-first.RSS > 256<<20:
		return fmt.Sprintf(" after its memory grew from %s to %s", wording.Memory(first.RSS), wording.Memory(last.RSS)), outside
	}
	return "", outside
}

func memoryHistory(history []snapshot.MemorySample) []string {
	if len(history) == 0 {
		return nil
	}
	first, last := history[0], history[len(history)-1]
	lines := []string{"resident memory: " + wording.Memory(last.RSS) + " when last seen"}
	if len(history) > 1 {
		lines[0] += ", " + wording.Memory(first.RSS) + " " + wording.Duration(last.Time.Sub(first.Time)) + " before"
	}
	if last.Limit > 0 {
		lines = append(lines, fmt.Sprintf("cgroup limit: %s; out-of-memory kills: %d", wording.Memory(last.Limit), last.OOMKills))
	}
	return lines
}
