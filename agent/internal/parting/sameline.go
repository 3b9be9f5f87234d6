package parting

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/parting/statement"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file compares ranks that are all at one line.

var wholeNumber = lazy.Regexp(`^-?\d+$`)

// differences returns the counters of the loops around a group's call, and the call's arguments, on
// which most of its ranks agree and some do not.
func (q *inquiry) differences(g *group, route Route) (found []snapshot.Difference) {
	const most = 4
	var quantities []*quantity
	add := func(frames []snapshot.Frame, expression string, extra ...string) {
		variables, _ := statement.LanguageOf(frames[len(frames)-1].File).Variables(expression)
		for _, v := range variables {
			extra = append(extra, v.Text)
		}
		for _, text := range extra {
			if !slices.ContainsFunc(quantities, func(n *quantity) bool { return n.text == text }) {
				quantities = append(quantities, q.quantity(frames, text))
			}
		}
	}
	for _, f := range newSearch(newGraph([2]Route{route, route}, nil), q.locate).enclosingLoops() {
		if c, ok := q.at(f.frame()).Condition(); ok && c.IsLoop {
			add(f.frames, c.Text, c.Counters...)
		}
	}
	for _, argument := range q.arguments(g) {
		add(g.frames, statement.Value(argument))
	}
	q.read(quantities, g)
	for _, n := range quantities {
		values := tally(n.byRank(), g.sample)
		slices.SortStableFunc(values, func(v, w snapshot.RankValue) int { return cmp.Compare(v.Ranks.Len(), w.Ranks.Len()) })
		read := 0
		for _, v := range values {
			read += v.Ranks.Len()
		}
		if last := len(values) - 1; last > 0 && len(found) < most && wholeNumber().MatchString(values[0].Value) && (last == 1 || 2*values[last].Ranks.Len() >= read) {
			found = append(found, snapshot.Difference{Name: n.text, Values: values, Odd: last})
		}
	}
	return found
}

// arguments returns those of the user's call as they are written, less MPI's buffers, which hold each rank's own data.
func (q *inquiry) arguments(g *group) []string {
	caller := g.frames[len(g.frames)-1]
	at := slices.IndexFunc(g.stack, func(f snapshot.Frame) bool { return f.File == caller.File && f.Line == caller.Line })
	st := q.at(caller)
	if call, ok := st.Call(g.call); ok {
		buffers := 1
		if row := commlib.CallOf(g.call); row.Class.IsCollective() && row.Flow != commlib.FromRoot && st.Language != statement.Python && reduces().MatchString(g.call) {
			buffers = 2
		}
		return call.Arguments[min(buffers, len(call.Arguments)):]
	}
	for _, callee := range g.stack[at+1:] {
		if call, ok := st.Call(callee.Function); ok {
			return call.Arguments
		}
	}
	return nil
}

var reduces = lazy.Regexp(`(?i)reduce|scan`)
