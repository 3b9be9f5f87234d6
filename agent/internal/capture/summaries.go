package capture

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/internal/commlib"
)

// This file finds which calls to a communication library a call of the program makes, by way of its own functions.

const (
	deepestSummary = 5
	// mostSummarised bounds the instructions that are decoded for one route.
	mostSummarised = 300_000
)

// summary has the fields of parting.Note.
type summary struct {
	talks []string
	waits string
}

type summaries struct {
	known   map[attach.Position]*summary
	decoded int
}

// libraryCall returns the C name of the function that a symbol, or a method of Python such as .all_reduce, stands for; or "".
func libraryCall(callee string) string {
	if method, isMethod := strings.CutPrefix(callee, "."); isMethod {
		callee = "mpi_" + strings.ToLower(strings.ReplaceAll(method, "all_", "all"))
	}
	return commlib.CallNamed(callee)
}

func (s *summaries) ofCall(program attach.Program, in flow.Instruction, depth int) summary {
	if in.Kind != flow.Call && in.Kind != flow.TailCall {
		return summary{}
	}
	if name := libraryCall(in.Callee); commlib.ClassOf(name) == commlib.Synchronizing {
		return summary{[]string{name}, name}
	} else if name != "" {
		return summary{talks: []string{name}}
	}
	key := attach.Position{Program: program, Function: in.Function}
	if s.known[key] == nil && in.Function != 0 && depth < deepestSummary && s.decoded < mostSummarised {
		s.known[key] = &summary{} // for recursion
		*s.known[key] = s.ofFunction(program, program.Function(in.Function), depth+1)
	}
	if known := s.known[key]; known != nil {
		return *known
	}
	return summary{}
}

func (s *summaries) ofFunction(program attach.Program, code flow.Function, depth int) (all summary) {
	s.decoded += len(code)
	waits := make([]string, len(code))
	for i, in := range code {
		called := s.ofCall(program, in, depth)
		waits[i], all.talks = called.waits, append(all.talks, called.talks...)
	}
	slices.Sort(all.talks)
	all.talks = slices.Compact(all.talks)
	seen := map[int]bool{}
	for queue := []int{0}; len(queue) > 0 && len(code) > 0; queue = queue[1:] {
		switch i := queue[0]; {
		case seen[i]:
		case waits[i] != "":
			all.waits = waits[i]
		case code[i].Kind == flow.Return, code[i].Kind == flow.TailCall:
			return summary{talks: all.talks}
		default:
			seen[i], queue = true, append(queue, code.Next(i)...)
		}
	}
	return all
}
