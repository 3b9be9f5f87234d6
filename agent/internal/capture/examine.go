package capture

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file gathers the evidence of why a rank has failed, before the rank is gone.

// errorTexts are the C library's words for the errors that a limit causes.
var errorTexts = map[string]unix.Errno{
	"Too many open files": unix.EMFILE, "Cannot allocate memory": unix.ENOMEM, "No space left on device": unix.ENOSPC,
	"Disk quota exceeded": unix.EDQUOT, "File too large": unix.EFBIG, "Resource temporarily unavailable": unix.EAGAIN,
}

// ExamineFailure adds to a failure and to its rank's entry. d is zero if the rank still lives.
func (r *Rank) ExamineFailure(f *snapshot.Failure, entry *snapshot.Rank, d attach.Death) {
	if entry.State == snapshot.StateExited {
		return
	}
	if f.Kind == snapshot.Crash {
		f.Access, f.Overflow = r.Process.Access(d), r.overflow(d)
	}
	if f.Kind == snapshot.Abort && (f.Call == nil || commlib.ClassOf(f.Call.Name) != commlib.Abort) {
		if found := r.Process.TextsOnStack(commlib.Complaints); len(found) > 0 {
			f.Complaint = found[0]
		}
	}
	output := r.lastOutput()
	if len(output) > 0 && f.Kind != snapshot.Killed {
		f.Locals = cmp.Or(f.Locals, &snapshot.Locals{Frames: []snapshot.FrameVariables{}})
		f.Locals.Output = output
	}
	s := r.symptoms(output)
	s.signal = d.Signal
	if f.Access != nil && f.Access.Place == snapshot.AccessInFile {
		s.mappedFile = f.Access.Mapping
	}
	if f.Kind == snapshot.Abort && f.Call != nil {
		s.sharedWanted = commlib.SharedMemoryFor(f.Call.Name)
	}
	entry.Limits = r.limits(s)
}

// ExamineExit adds to the entry of a rank that gives up with a status of its own.
func (r *Rank) ExamineExit(entry *snapshot.Rank) {
	entry.Limits = r.limits(r.symptoms(r.lastOutput()))
	if entry.Exit != nil && entry.Exit.Code == 1 { // Python's status after an uncaught exception
		entry.Exit.Exception = r.uncaughtException()
	}
}

// symptoms finds the errors that a rank has met: in errno, which later calls may have overwritten, in its
// output, and on its stack, where the C library puts a message for standard error together.
func (r *Rank) symptoms(output []string) symptoms {
	s := symptoms{failed: true, errors: []unix.Errno{r.Process.Errno(r.threadPointer)}}
	var texts []string
	for text, errno := range errorTexts {
		texts = append(texts, text)
		if slices.ContainsFunc(output, func(line string) bool { return strings.Contains(line, text) }) {
			s.errors = append(s.errors, errno)
		}
	}
	for _, text := range r.Process.TextsOnStack(texts) {
		s.errors = append(s.errors, errorTexts[text])
	}
	return s
}

func (r *Rank) overflow(d attach.Death) *snapshot.Overflow {
	o, stack := r.Process.Overflow(d)
	switch {
	case o == nil && d.Signal == unix.SIGSEGV && !d.Fault && d.NoHandlerRan && r.catchesFaults:
		return r.overflowOfUnknownThread()
	case o != nil && isOpenMPs(stack):
		o.Stack, o.Setting = snapshot.StackOfOpenMP, r.openMPStackSetting()
	}
	return o
}

// overflowOfUnknownThread is for a rank whose handler did not run. The kernel runs it on the thread's own
// stack, and so cannot once a large array has taken the stack pointer beyond that.
func (r *Rank) overflowOfUnknownThread() *snapshot.Overflow {
	workers := slices.DeleteFunc(r.Process.ThreadStacks(), func(s attach.ThreadStack) bool { return !isOpenMPs(s) })
	if !r.Process.MainThreadDidNotFault() {
		o := &snapshot.Overflow{Size: procfs.ReadLimits(r.Process.ProcID()).Of(procfs.StackSize), Inferred: true}
		if len(workers) == 0 && o.Size > 0 {
			o.Stack = snapshot.StackOfMain
		}
		return o
	}
	if len(workers) == 0 {
		return nil // a library's thread that blocks all signals would look the same
	}
	// A stack may have merged with the mapping above it.
	smallest := slices.MinFunc(workers, func(a, b attach.ThreadStack) int { return cmp.Compare(a.Size, b.Size) })
	return &snapshot.Overflow{Stack: snapshot.StackOfOpenMP, Size: smallest.Size, Setting: r.openMPStackSetting(), Inferred: true}
}

func isOpenMPs(s attach.ThreadStack) bool {
	return slices.ContainsFunc(s.Modules, func(m *attach.Module) bool { return commlib.RuntimeOf(m.Name()) == commlib.OpenMP })
}

func (r *Rank) openMPStackSetting() string {
	for _, name := range []string{"KMP_STACKSIZE", "OMP_STACKSIZE", "GOMP_STACKSIZE"} {
		usesIt := name != "KMP_STACKSIZE" || !slices.ContainsFunc(r.Process.Modules(), func(m *attach.Module) bool { return strings.HasPrefix(m.Name(), "libgomp") })
		if value := r.Process.Getenv(name); value != "" && usesIt {
			return name + "=" + value[:min(len(value), 32)]
		}
	}
	return ""
}
