package debuginfo

import (
	"path"
	"slices"
	"sort"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/snapshot"
)

// An optimiser copies a line, as when it peels a turn off a loop, and spreads each copy among other
// lines. A breakpoint needs a trap in every copy, and should stop once in each. This file tells the
// two cases apart by the ways through the function.

// Doubt says what to do where the two cannot be told apart, as in a loop that is unrolled.
type Doubt bool

// The choices.
const RatherOnce, RatherTwice Doubt = false, true

// repeats returns the rows at which all the columns of a line come again, as they do in an unrolled loop.
func repeats(rows []Row) (addresses []uint64) {
	from := 0
	for k, r := range rows {
		comesAgain := func(earlier Row) bool {
			return slices.ContainsFunc(rows[k:], func(later Row) bool { return later.Column == earlier.Column })
		}
		pass := rows[from:k]
		if k > from && r.Column == pass[0].Column && slices.ContainsFunc(pass, func(other Row) bool { return other.Column != r.Column }) &&
			!slices.ContainsFunc(pass, func(earlier Row) bool { return !comesAgain(earlier) }) {
			addresses, from = append(addresses, r.PC), k
		}
	}
	return addresses
}

// graph is a function's instructions, by their addresses in the file.
type graph struct {
	flow.Function
	index  map[uint64]int
	before [][]int
}

// flowAt returns nil for a function that cannot be decoded.
func (u *Unit) flowAt(address uint64) *graph {
	at := (&attach.Frame{PC: address + u.Module.Bias(), Module: u.Module.Module}).Position()
	code := at.Program.Function(at.Function)
	if len(code) == 0 {
		return nil
	}
	g := &graph{code, map[uint64]int{}, make([][]int, len(code))}
	for i := range slices.Backward(code) { // a tail call that is taken or not is listed again at the end
		g.index[code[i].At] = i
		for _, next := range code.Next(i) {
			g.before[next] = append(g.before[next], i)
		}
	}
	return g
}

// instructionAt returns the index of that at an address or, for padding, of the next. A nil graph has none.
func (g *graph) instructionAt(address uint64) (i int, found bool) {
	const longestPadding = 64
	for at := address; g != nil && at < address+longestPadding && !found; at++ {
		i, found = g.index[at]
	}
	return i, found
}

// leadsStraightTo reports whether there is just one way to an address, and the function's entry always takes it.
func (g *graph) leadsStraightTo(address uint64) bool {
	for i, in := range g.Function {
		if len(g.before[i]) > min(i, 1) {
			break
		} else if in.At == address {
			return true
		} else if in.Kind != flow.Plain {
			break
		}
	}
	return false
}

// starts returns, as addresses of the process, those of a stretch's own rows at which a new pass through it can begin.
// isOther tells the rows that are no part of it.
func (u *Unit) starts(own []uint64, isOther func(Row) bool, doubt Doubt) (starts []uint64) {
	for own = slices.Compact(slices.Clone(own)); len(own) > 0; {
		g := u.flowAt(own[0])
		candidates := map[int]uint64{}
		rest := own[:0]
		for k, address := range own {
			if i, found := g.instructionAt(address); found {
				candidates[i] = address
			} else if k == 0 { // it is better to stop twice than never
				starts = append(starts, address+u.Module.Bias())
			} else {
				rest = append(rest, address)
			}
		}
		if own = rest; len(candidates) == 0 {
			continue
		}
		s := search{graph: g, trapped: map[int]bool{}, exact: u.marksStatements() || doubt == RatherTwice}
		s.foreign, s.foreignCall = u.foreignParts(g, isOther)
		for _, i := range g.fromEntry() {
			if address, isOwn := candidates[i]; isOwn && s.startsAnew(i) {
				s.trapped[i], starts = true, append(starts, address+u.Module.Bias())
			}
		}
	}
	return starts
}

// unmarkedCalls returns those of a line's calls that a pass through it can make without meeting a trap.
// An optimiser that copies a line may mark only one copy as a statement. Unlike other instructions,
// a call is never made ahead of its line on the chance that it is needed.
func (u *Unit) unmarkedCalls(function *Entry, line Row, traps []uint64) (calls []uint64) {
	g, bias := u.flowAt(line.PC), u.Module.Bias()
	if g == nil {
		return nil
	}
	s := search{graph: g, trapped: map[int]bool{}, foreign: make([]bool, len(g.Function)), foreignCall: make([]bool, len(g.Function))}
	for _, address := range traps {
		if i, found := g.instructionAt(address - bias); found {
			s.trapped[i] = true
		}
	}
	isOnLine := func(f snapshot.Frame) bool { return f.Line == line.Line && path.Base(f.File) == path.Base(line.File) }
	for i, in := range g.Function {
		s.foreign[i] = in.Kind == flow.Call &&
			(!function.ContainsPC(in.At) || !slices.ContainsFunc((&attach.Frame{PC: in.At + bias, Module: u.Module.Module}).Describe(true), isOnLine))
	}
	for _, i := range g.fromEntry() {
		if in := g.Function[i]; in.Kind == flow.Call && !s.foreign[i] && !s.trapped[i] && s.startsAnew(i) {
			s.trapped[i], calls = true, append(calls, in.At+bias)
		}
	}
	return calls
}

// isInTightLoop reports whether a thread can come back to an address of the process without making a call.
func (u *Unit) isInTightLoop(address uint64) bool {
	g := u.flowAt(address - u.Module.Bias())
	goal, found := g.instructionAt(address - u.Module.Bias())
	seen := map[int]bool{}
	for todo := []int{goal}; found && len(todo) > 0 && !seen[goal]; todo = todo[1:] {
		for _, i := range g.before[todo[0]] {
			if !seen[i] && g.Function[i].Kind != flow.Call {
				seen[i], todo = true, append(todo, i)
			}
		}
	}
	return seen[goal]
}

// foreignParts marks the instructions at which another line has a row, and the calls that are another line's.
func (u *Unit) foreignParts(g *graph, isOther func(Row) bool) (hasRow, isCall []bool) {
	rows := u.rows()
	hasRow, isCall = make([]bool, len(g.Function)), make([]bool, len(g.Function))
	for i, in := range g.Function {
		last := sort.Search(len(rows), func(k int) bool { return rows[k].PC > in.At }) - 1
		isCall[i] = in.Kind == flow.Call && last >= 0 && isOther(Row{PC: in.At, File: rows[last].File, Line: rows[last].Line})
		for ; last >= 0 && rows[last].PC == in.At; last-- {
			hasRow[i] = hasRow[i] || isOther(rows[last])
		}
	}
	return hasRow, isCall
}

// fromEntry returns all the instructions, the nearest to the entry first.
func (g *graph) fromEntry() (order []int) {
	seen := make([]bool, len(g.Function))
	for root := range g.Function {
		if seen[root] {
			continue
		}
		seen[root], order = true, append(order, root)
		for k := len(order) - 1; k < len(order); k++ {
			for _, next := range g.Next(order[k]) {
				if !seen[next] {
					seen[next], order = true, append(order, next)
				}
			}
		}
	}
	return order
}

type search struct {
	*graph
	trapped              map[int]bool
	foreign, foreignCall []bool
	// exact is set if every row is taken for the start of a statement.
	exact bool
}

// startsAnew reports whether some way to an instruction has passed no trap since the function's
// entry, or since other lines have surely run: a statement or a call of theirs, or a loop around them.
func (s *search) startsAnew(goal int) bool {
	type step struct {
		at           int
		passedOthers bool
	}
	seen := map[step]bool{}
	for todo := []step{{goal, s.foreign[goal]}}; len(todo) > 0; {
		now := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if now.at == 0 || len(s.before[now.at]) == 0 {
			return true
		}
		for _, i := range s.before[now.at] {
			next := step{i, now.passedOthers || s.foreign[i]}
			switch {
			case s.foreignCall[i], next.passedOthers && (i == goal || (s.exact && now.passedOthers)):
				return true
			case !s.trapped[i] && i != goal && !seen[next]:
				seen[next], todo = true, append(todo, next)
			}
		}
	}
	return false
}
