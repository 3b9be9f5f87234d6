package parting

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/parting/statement"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads an expression of some frame on ranks that have the frame, and on those that have returned from it.

// group is the ranks in one place, a few of which are read.
type group struct {
	ranks, sample snapshot.RankSet
	// frames are the user's, outermost first. Stack has all, and call is the library's function.
	frames, stack []snapshot.Frame
	call          string
}

// shared returns how many of some frames are those of the group's own calls. The last may be at another line.
func (g *group) shared(frames []snapshot.Frame) (n int) {
	for n < min(len(frames), len(g.frames)) && frames[n].Function == g.frames[n].Function && frames[n].File == g.frames[n].File {
		if n++; frames[n-1].Line != g.frames[n-1].Line {
			break
		}
	}
	return n
}

// spelling is an expression in the frame with some number of frames at and above it.
type spelling struct {
	depth int
	text  string
}

// quantity is an expression of the source.
type quantity struct {
	text   string
	frames []snapshot.Frame
	// spellings are the expression itself, and what may stand for it in the callers.
	spellings []spelling
	// values has those of each spelling by rank.
	values []map[int]string
}

var plainName = lazy.Regexp(`^[\w.%>-]+$`)

// quantity spells an expression for the frames above its own, as long as each variable in it is an argument or is global.
func (s *source) quantity(frames []snapshot.Frame, text string) *quantity {
	const mostSpellings = 12
	q := &quantity{text: text, frames: frames, spellings: []spelling{{len(frames), text}}}
	for i := 0; i < len(q.spellings); i++ {
		if at := q.spellings[i]; at.depth > 1 && len(q.spellings) < mostSpellings {
			for _, above := range s.inCaller(frames[at.depth-2], frames[at.depth-1], at.text) {
				q.spellings = append(q.spellings, spelling{at.depth - 1, above})
			}
		}
	}
	return q
}

// inCaller returns the ways in which a caller may name what is an expression in its callee.
func (s *source) inCaller(caller, callee snapshot.Frame, text string) (texts []string) {
	outer, inner := s.file(caller.File), s.file(callee.File)
	if inner == nil || statement.LanguageOf(caller.File) != inner.Language {
		return nil
	}
	call, _ := outer.Calling(caller.Line, callee.Function).Call(callee.Function)
	own, callers := inner.Function(callee.Function, callee.Line, callee.Line), outer.Function(caller.Function, caller.Line, caller.Line)
	prefixes := []string{""}
	if call.Receiver != "" && inner.Language == statement.C {
		prefixes = []string{call.Receiver, ""}
	}
	for _, prefix := range prefixes {
		above, ok := inner.Substitute(text, func(root string) string {
			switch at := own.Parameter(root); {
			case at >= 0 && !own.Changes(root):
				return bracketed(own.Argument(call, at))
			case at >= 0, own.Declarations(root) > 0:
				return ""
			case prefix != "":
				return prefix + root
			case inner.Language == statement.Python && caller.File != callee.File:
				return ""
			case inner.Language != statement.Fortran && caller.Function != "<module>" && (callers.Declarations(root) > 0 || callers.Parameter(root) >= 0):
				return "" // the caller has one of its own
			}
			return root
		})
		if ok && !slices.Contains(texts, above) {
			texts = append(texts, above)
		}
	}
	return texts
}

func bracketed(expression string) string {
	if expression == "" || plainName().MatchString(expression) {
		return expression
	}
	return "(" + expression + ")"
}

var names = lazy.Regexp(`\w+`)

// read fills in the values of quantities, on the sample of each group.
func (q *inquiry) read(quantities []*quantity, groups ...*group) {
	const most = 400
	for _, n := range quantities {
		for range n.spellings {
			n.values = append(n.values, map[int]string{})
		}
	}
	for _, g := range groups {
		var expressions []Expression
		var into []map[int]string
		for _, n := range quantities {
			if slices.ContainsFunc(names().FindAllString(n.text, -1), secrets.SuggestedBy) {
				continue
			}
			for i, at := range n.spellings {
				if at.depth <= g.shared(n.frames) && len(expressions) < most && !secrets.SuggestedBy(at.text) {
					expressions, into = append(expressions, Expression{g.frames[:at.depth], at.text}), append(into, n.values[i])
				}
			}
		}
		if len(expressions) == 0 || g.sample.IsZero() {
			continue
		}
		for _, answer := range q.ask(Question{Job: q.job.ID, Ranks: g.sample, Expressions: expressions}) {
			for i, value := range answer.Values[:min(len(answer.Values), len(into))] {
				if value != "" {
					into[i][answer.Rank] = value
				}
			}
		}
	}
}

// byRank returns the quantity's value on each rank, by the innermost spelling that the rank can read. One that
// gives some rank another value than the frame itself does is not the same variable, and is not used.
func (n *quantity) byRank() map[int]string {
	values := map[int]string{}
	for _, found := range n.values {
		agrees := true
		for rank, value := range found {
			agrees = agrees && (values[rank] == "" || values[rank] == value)
		}
		for rank, value := range found {
			if agrees {
				values[rank] = value
			}
		}
	}
	return values
}

// texts returns all that the quantity is spelled with.
func (n *quantity) texts() string {
	var all []string
	for _, at := range n.spellings {
		all = append(all, at.text)
	}
	return strings.Join(all, " ")
}

// tally groups some ranks by their values, in the order of the ranks.
func tally(values map[int]string, ranks snapshot.RankSet) (groups []snapshot.RankValue) {
	for rank := range ranks.All() {
		at := slices.IndexFunc(groups, func(g snapshot.RankValue) bool { return g.Value == values[rank] })
		if at >= 0 {
			groups[at].Ranks = groups[at].Ranks.Union(snapshot.NewRankSet(rank))
		} else if values[rank] != "" {
			groups = append(groups, snapshot.RankValue{Ranks: snapshot.NewRankSet(rank), Value: values[rank]})
		}
	}
	return groups
}
