package capture

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads from a program's files the ways in which its code can run while all its threads
// wait, or notice a watch.

// codeFacts are those of one module, or of all of a rank's.
type codeFacts struct {
	// handlers are those of the user's code.
	handlers attach.Handlers
	// runtimeSignals has a bit for each signal that a library catches for itself.
	runtimeSignals uint64
	// makesCallbacks is set if a script can turn its functions into handlers.
	makesCallbacks bool
	// hook is as in snapshot.Rank.
	hook string
	// inspects is as for InspectsItself.
	inspects bool
}

// debuggers are programs that attach to every thread.
var debuggers = strings.Fields("gdb lldb gstack pstack eu-stack")

// InspectsItself reports whether the user's code may start a debugger, or look for the tracers of
// all its threads. It could then tell that even a library's thread is traced.
func (r *Rank) InspectsItself() bool { return r.code().inspects }

// factsByModule has a function that gives the codeFacts of each module, by executable and module.
var factsByModule sync.Map

func (r *Rank) code() (all codeFacts) {
	for _, m := range r.Process.Modules() {
		key := [2]string{r.Process.Exe, m.ID()}
		known, ok := factsByModule.Load(key)
		if !ok {
			known, _ = factsByModule.LoadOrStore(key, sync.OnceValue(func() codeFacts {
				facts := r.readCode(m)
				facts.runtimeSignals, facts.makesCallbacks = signalsOfRuntime(m), makesCallbacks(m)
				return facts
			}))
		}
		facts := known.(func() codeFacts)()
		all.handlers.Acting |= facts.handlers.Acting
		all.handlers.Passive |= facts.handlers.Passive
		all.handlers.Unseen = all.handlers.Unseen || facts.handlers.Unseen
		all.runtimeSignals |= facts.runtimeSignals
		all.makesCallbacks = all.makesCallbacks || facts.makesCallbacks
		all.hook, all.inspects = cmp.Or(all.hook, facts.hook), all.inspects || facts.inspects
	}
	return all
}

func (r *Rank) readCode(m *attach.Module) codeFacts {
	if commlib.RuntimeOf(m.Name()) != commlib.NoRuntime {
		return codeFacts{}
	}
	facts, isUsers := codeFacts{hook: m.ImportsMatching(commlib.Hooks())}, !r.isInstalled(m)
	if (facts.hook == "" && !isUsers) || r.libraries.Origin(m) != snapshot.OriginProgram || r.libraries.ServesLibrary(m) {
		return codeFacts{}
	}
	if !isUsers {
		return facts
	}
	facts.handlers = m.Handlers(func(function string) bool { return r.libraries.IsInternal(m, function) })
	if _, _, static := m.Symbol("PMPI_Finalize"); facts.hook == "" && !static {
		facts.hook = namedInText(m, commlib.Hooks())
	}
	// An installed application counts like an installed library: NWChem and PETSc start gdb only on request.
	facts.inspects = !r.isOfApplication(m) && inspectsThreads(m)
	return facts
}

func inspectsThreads(m *attach.Module) bool {
	text, _ := m.Section(".rodata")
	holds := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	namesDebugger := slices.ContainsFunc(debuggers, func(name string) bool { return holds(name+" ") || holds(name+"\x00") })
	startsPrograms := m.ImportsMatching([]string{"system", "popen", "exec", "posix_spawn"}) != ""
	return (namesDebugger && startsPrograms) || (holds("TracerPid") && holds("/task"))
}

// namedInText returns one of the names that is among a module's strings, as for dlsym; or "".
func namedInText(m *attach.Module, names []string) string {
	text, _ := m.Section(".rodata")
	if i := slices.IndexFunc(names, func(name string) bool { return bytes.Contains(text, []byte(name+"\x00")) }); i >= 0 {
		return names[i]
	}
	return ""
}
