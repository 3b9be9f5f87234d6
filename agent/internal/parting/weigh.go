package parting

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/parting/statement"
	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/snapshot"
)

// This file weighs the forks by the values of their conditions.

// weight is what the values say of a fork. A later one is likelier.
type weight int

const (
	// ruledOut has the same values on both sides, which nothing has changed.
	ruledOut weight = iota
	// alikeNow has the same values, but they may have changed.
	alikeNow
	unknown
	// differsNow has a value that differs, though that may have come about later, or differ among all ranks.
	differsNow
	// divides has a value or a truth that divides the ranks, and has not changed.
	divides
)

// candidate is a fork with what its condition depends on.
type candidate struct {
	*fork
	condition statement.Condition
	// opaque is set if that is more than the variables.
	opaque    bool
	variables []variable
	truth     *quantity
	// amongPeers is set if the odd ranks were compared with others in the same place.
	amongPeers bool
	// skippers are the ranks of its side that the fork took past a call, if not all of them.
	skippers snapshot.RankSet
	weight   weight
	values   []snapshot.Difference
}

// variable is one of a condition's.
type variable struct {
	*quantity
	// aside is set for one that only bears on the condition, such as what a flag was computed from.
	aside bool
	// assigned is set if the code since the fork writes to it, and exposed if that lets other functions do so.
	assigned, exposed bool
}

func (c *candidate) quantities() (all []*quantity) {
	for _, v := range c.variables {
		all = append(all, v.quantity)
	}
	if c.truth != nil {
		all = append(all, c.truth)
	}
	return all
}

func (q *inquiry) candidate(s *search, f *fork) *candidate {
	c, at := &candidate{fork: f, opaque: true}, f.frame()
	file := q.file(at.File)
	if file == nil {
		return c
	}
	c.condition, _ = file.At(at.Line).Condition()
	text, _ := file.Substitute(c.condition.Text, func(root string) string { return cmp.Or(file.Macro(root), root) })
	own := file.Function(at.Function, at.Line, q.lastLine(f.frames))
	since, callsOut := q.statementsSince(s, f)
	add := func(v statement.Variable, aside bool) {
		// A name that the function declares twice may mean another variable where a rank is now.
		if own.Declarations(v.Root) > 1 && file.Language == statement.C {
			c.opaque = true
			return
		}
		if slices.ContainsFunc(c.variables, func(w variable) bool { return w.text == v.Text }) ||
			slices.ContainsFunc(c.condition.Counters, func(counter string) bool { return strings.EqualFold(counter, v.Text) }) {
			return
		}
		w := variable{quantity: q.quantity(f.frames, v.Text), aside: aside || v.Nested}
		for _, name := range names().FindAllString(w.texts(), -1) {
			w.assigned = w.assigned || slices.ContainsFunc(since, func(st statement.Statement) bool { return st.Assigns(name) })
			w.exposed = w.exposed || slices.ContainsFunc(since, func(st statement.Statement) bool { return st.Lends(name) })
		}
		w.exposed = w.exposed || (callsOut && (v.Text != v.Root || own.Declarations(v.Root) == 0))
		c.variables = append(c.variables, w)
	}
	var variables []statement.Variable
	variables, c.opaque = file.Variables(text)
	for _, v := range variables {
		add(v, false)
	}
	// A rank that has left a block no longer has its variables, but still has what they were computed from.
	for _, v := range variables {
		sources, _ := file.Variables(own.Definition(v.Text, at.Line))
		for _, w := range append(sources, v) {
			add(w, true)
			if strings.HasPrefix(w.Text, w.Root+"[") || strings.HasPrefix(w.Text, w.Root+"(") {
				add(statement.Variable{Text: w.Root, Root: w.Root}, true)
			}
		}
	}
	if c.condition.IsTruth && !c.condition.IsLoop && !c.opaque {
		c.truth = q.quantity(f.frames, "("+file.ForEvaluator(text)+") ? 1 : 0")
	}
	return c
}

// lastLine returns the last line that a rank is at in the innermost of some frames.
func (q *inquiry) lastLine(frames []snapshot.Frame) (line int) {
	for _, g := range q.groups {
		if g.shared(frames) == len(frames) {
			line = max(line, g.frames[len(frames)-1].Line)
		}
	}
	return line
}

// statementsSince returns those that can have run after a fork, and whether one of them calls a function of the program.
func (q *inquiry) statementsSince(s *search, f *fork) (statements []statement.Statement, callsOut bool) {
	seen, nodes, branch := map[snapshot.Frame]bool{}, s.since(f), f.frame()
	// Outside a loop, an earlier line only follows the branch because the optimiser has moved it.
	inLoop := slices.ContainsFunc(f.nodes, func(n int) bool { return s.reach(s.nodes[n].next, s.setOf())[n] })
	isEarlier := func(at snapshot.Frame) bool {
		return at.Function == branch.Function && at.Line < branch.Line && !inLoop
	}
	for _, n := range nodes {
		node := &s.nodes[n]
		in := node.instruction()
		callsOut = callsOut || (in.Kind == flow.Call && !node.isSite(node.index) && (in.Function != 0 || in.Callee == ""))
		if place := node.place(node.index); len(place) > 0 && !seen[place[len(place)-1]] {
			at := place[len(place)-1]
			if seen[at] = true; !isEarlier(at) {
				statements = append(statements, q.at(at))
			}
		}
	}
	return statements, callsOut
}

// split is how values compare between the odd ranks and the rest.
type split struct{ odd, rest []snapshot.RankValue }

func (n *quantity) split(odd, rest snapshot.RankSet) split {
	values := n.byRank()
	return split{tally(values, odd), tally(values, rest)}
}

func (s split) isKnown() bool { return len(s.odd) > 0 && len(s.rest) > 0 }

// own returns the values that only odd ranks have.
func (s split) own() []snapshot.RankValue {
	return slices.DeleteFunc(slices.Clone(s.odd), func(v snapshot.RankValue) bool {
		return slices.ContainsFunc(s.rest, func(w snapshot.RankValue) bool { return w.Value == v.Value })
	})
}

// differs is lenient to odd ranks with the value of all the rest: they can have gone on from a call that does not wait.
func (s split) differs() bool {
	own := s.own()
	return s.isKnown() && (len(own) == len(s.odd) || (len(own) > 0 && len(s.rest) == 1))
}

// isClean reports whether several ranks of one side agree. Most values differ between any two ranks.
func (s split) isClean() bool {
	agree := func(side []snapshot.RankValue) bool { return len(side) == 1 && side[0].Ranks.Len() > 1 }
	return agree(s.odd) || agree(s.rest) || len(s.odd)+len(s.rest) == 2
}

var macro = lazy.Regexp(`^[A-Z][A-Z\d_]+$`)

func (c *candidate) weigh(odd, rest snapshot.RankSet) {
	allRead, changed, shown := !c.opaque, false, false
	for _, v := range c.variables {
		s := v.split(odd, rest)
		if !v.aside {
			isConstant := statement.LanguageOf(c.frame().File) == statement.C && macro().MatchString(v.text) && len(s.odd)+len(s.rest) == 0
			allRead, changed = allRead && (s.isKnown() || isConstant), changed || v.assigned
		}
		if !s.differs() || (v.aside && (shown || allRead || !s.isClean())) {
			continue
		}
		own := s.own()
		c.values = append(c.values, snapshot.Difference{Name: v.text, Values: slices.Concat(own, s.rest), Odd: len(own), MayHaveChanged: v.assigned || v.exposed})
		shown = true
		if c.weight = max(c.weight, differsNow); s.isClean() && !v.assigned {
			c.weight = divides
		}
	}
	var truth split
	if c.truth != nil {
		truth = c.truth.split(odd, rest)
	}
	switch {
	case truth.differs() && !changed:
		c.weight = divides
	case truth.differs():
		c.weight = max(c.weight, differsNow)
	case truth.isKnown() && !changed:
		c.weight, c.values = ruledOut, nil
	case c.weight > unknown:
	case !allRead:
		c.weight = unknown
	case changed:
		c.weight = alikeNow
	}
}

// likeliest returns the few candidates that the values leave, or none if those are many.
func likeliest(all []*candidate) []*candidate {
	const most = 3
	var divisions []*candidate
	for _, c := range all {
		if c.dividesWork && c.weight > alikeNow {
			divisions = append(divisions, c)
		}
	}
	all = slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool {
		// Within one side of a division the others' values say nothing, as they never came there.
		for _, d := range divisions {
			switch {
			case d.arm.hasAny(c.nodes):
				c.effect, c.side, c.weight, c.values = snapshot.Holds, d.side, alikeNow, nil
				return c.indirect || (!c.condition.IsLoop && c.dividesWork)
			case d.otherArm.hasAny(c.nodes) && c.indirect && (!c.amongPeers || c.weight == unknown):
				c.effect, c.side, c.weight, c.values = snapshot.Withholds, 1-d.side, unknown, nil
				return false
			}
		}
		return c.dividesWork || c.weight == ruledOut || (c.effect == snapshot.Withholds && (c.values == nil || c.needsDivision))
	})
	if len(all) == 0 { // the two sides make the same collectives, but not in the same order
		all = slices.DeleteFunc(divisions, func(d *candidate) bool { return !d.ofCollectives })
	}
	slices.SortStableFunc(all, func(c, d *candidate) int {
		return cmp.Or(cmp.Compare(d.weight, c.weight), trueLast(c.indirect, d.indirect), trueLast(c.condition.IsLoop, d.condition.IsLoop))
	})
	if len(all) > 0 && all[0].weight == divides {
		all = slices.DeleteFunc(all, func(c *candidate) bool { return c.weight < divides })
	}
	if len(all) > most {
		best := all[0].weight
		all = slices.DeleteFunc(all, func(c *candidate) bool { return c.weight < best })
	}
	if len(all) > most && (all[0].indirect || !all[most-1].indirect) {
		return nil
	}
	return all[:min(len(all), most)]
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
