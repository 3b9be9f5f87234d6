package parting

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds, from the code alone, the branches that can have taken two ranks to their calls.

const (
	// mostForks is the number beyond which the code says too little, and mostRivals that of the other calls that are tried.
	mostForks  = 48
	mostRivals = 24
)

// fork is a branch in the source. The compiler may have made several of it.
type fork struct {
	nodes []int
	// frames lead to it, outermost first.
	frames []snapshot.Frame
	effect snapshot.Effect
	// side is the route that the effect is on.
	side int
	// indirect is set unless its two sides lead to the two calls.
	indirect bool
	// dividesWork is set if ranks take its two sides by design, as a master and its workers do.
	// Then arm has the nodes that only its side runs, and otherArm those that only the other does.
	dividesWork, ofCollectives bool
	arm, otherArm              set
	// needsDivision is set for one that matters only within such an arm.
	needsDivision bool
}

func (f *fork) frame() snapshot.Frame { return f.frames[len(f.frames)-1] }

// search is one for the forks between the ends of a graph.
type search struct {
	*graph
	// calls are the functions that the user's code has called there, by their C names if they are a communication library's.
	calls [2]string
	// locate returns the frames of a branch's statement, or nil if it is none of the user's.
	locate func(n *node) []snapshot.Frame
	// waits are the calls that a rank cannot have passed alone, and stops those and the ends.
	waits, stops set
}

func newSearch(g *graph, locate func(*node) []snapshot.Frame) *search {
	s := &search{graph: g, locate: locate}
	for side, ends := range g.ends {
		end := &g.nodes[ends[0]]
		if note := end.note(); note.Helper == "" && len(note.Talks) == 1 {
			s.calls[side] = note.Talks[0]
		} else if s.calls[side] = end.instruction().Callee; s.calls[side] != "" {
			// A rank waits in this function of some other library, and so it would at any call of it.
			for _, n := range g.where(func(n int) bool { return g.nodes[n].instruction().Callee == s.calls[side] }) {
				g.nodes[n].Notes[g.nodes[n].index].Waits = s.calls[side]
			}
		}
	}
	waits := g.where(func(n int) bool { return g.nodes[n].note().Waits != "" })
	s.waits, s.stops = g.setOf(waits), g.setOf(waits, g.ends[0], g.ends[1])
	return s
}

// direct returns the forks from which one rank came to its call and the other to its own.
func (s *search) direct() []fork {
	forks := s.between(s.ends[0], s.ends[1], s.waits)
	for i := range forks {
		s.classify(&forks[i])
	}
	return forks
}

// distant is direct for ranks that have passed collectives since, such as those of other communicators.
func (s *search) distant() []fork {
	s.waits, s.stops = s.setOf(), s.setOf(s.ends[0], s.ends[1])
	return s.direct()
}

// between returns those forks between two sets of nodes that make a difference. The optimiser
// copies what follows a branch into both its sides, and then it only seems to decide something.
func (s *search) between(some, others []int, barriers set) (forks []fork) {
	if s.isSpent() {
		return nil
	}
	nodes := s.forks(some, others, barriers)
	if len(nodes) > mostForks {
		return nil
	}
	names, frames := map[int]string{}, map[int][]snapshot.Frame{}
	for _, n := range nodes {
		if frames[n] = s.locate(&s.nodes[n]); frames[n] != nil {
			names[n] = fmt.Sprint(frames[n])
		}
	}
	for side, ends := range [][]int{some, others} {
		for _, n := range ends {
			names[n] = fmt.Sprint(side)
		}
	}
	for dropped := true; dropped && !s.isSpent(); {
		dropped = false
		for _, n := range nodes {
			if names[n] != "" && !s.decides(n, names, barriers) {
				delete(names, n)
				dropped = true
			}
		}
	}
	for _, n := range nodes {
		if at := slices.IndexFunc(forks, func(f fork) bool { return names[f.nodes[0]] == names[n] }); at >= 0 {
			forks[at].nodes = append(forks[at].nodes, n)
		} else if names[n] != "" {
			forks = append(forks, fork{nodes: []int{n}, frames: frames[n]})
		}
	}
	return forks
}

// decides reports whether the sides of a branch lead to different ones of the named nodes.
func (s *search) decides(branch int, names map[int]string, barriers set) bool {
	barriers = slices.Clone(barriers)
	for n, name := range names {
		barriers[n] = name != names[branch]
	}
	var first map[string]bool
	for _, next := range s.nodes[branch].next {
		reached, found := s.reach([]int{next}, s.with(barriers, branch)), map[string]bool{}
		for n, name := range names {
			if reached[n] && (name != names[branch] || n == branch) {
				found[name] = true
			}
		}
		if first != nil && !maps.Equal(first, found) {
			return true
		}
		first = found
	}
	return false
}

func (s *search) with(barriers set, nodes ...int) set {
	barriers = slices.Clone(barriers)
	for _, n := range nodes {
		barriers[n] = true
	}
	return barriers
}

func (s *search) after(nodes []int) (next []int) {
	for _, n := range nodes {
		next = append(next, s.nodes[n].next...)
	}
	return next
}

// classify says which side is ahead: the one whose call the other would come to by itself.
func (s *search) classify(f *fork) {
	f.effect = snapshot.Diverts
	var ahead []int
	for side := range s.ends {
		if s.leavesLoop(f, side) {
			f.effect, f.side = snapshot.LeavesLoop, side
			return
		}
		if s.reach(s.after(s.ends[1-side]), s.setOf(f.nodes)).hasAny(s.ends[side]) {
			ahead = append(ahead, side)
		}
	}
	if len(ahead) == 1 {
		f.effect, f.side = snapshot.Skips, ahead[0]
	}
	for side, call := range s.calls {
		if call != "" && !f.dividesWork {
			s.seeDivision(f, side)
		}
	}
}

// leavesLoop reports whether a fork takes one side out of a loop that the other is in.
func (s *search) leavesLoop(f *fork, side int) bool {
	return slices.ContainsFunc(f.nodes, func(n int) bool {
		branch := s.nodes[n]
		stays, left := branch.sites[1-side], branch.sites[side]
		return stays != nil && slices.ContainsFunc(loopsAround(branch.Code, stays[0]), func(loop set) bool {
			return leaves(branch.Code, loop, branch.index) && !loop.hasAny(left)
		})
	})
}

func isMessage(call string) bool {
	class := commlib.ClassOf(call)
	return (class >= commlib.Send && class <= commlib.TestProbe) || nonblocking[call] != commlib.Unknown
}

var nonblocking = map[string]commlib.Class{"MPI_Isend": commlib.Send, "MPI_Issend": commlib.Send, "MPI_Bsend": commlib.Send, "MPI_Irecv": commlib.Receive}

// answers reports whether a call can be the counterpart of one that waits.
func answers(call, waiting string) bool {
	if !isMessage(waiting) {
		return call == waiting
	}
	class := commlib.ClassOf(call)
	if started, ok := nonblocking[call]; ok {
		class = started
	}
	switch commlib.ClassOf(waiting) {
	case commlib.Send:
		return class == commlib.Receive || class == commlib.Exchange
	case commlib.Receive, commlib.Probe, commlib.TestProbe:
		return class == commlib.Send || class == commlib.Exchange
	}
	return class == commlib.Send || class == commlib.Receive || class == commlib.Exchange
}

// counterparts returns the nodes whose calls could end one side's wait.
func (s *search) counterparts(side int) []int {
	return s.where(func(n int) bool {
		return slices.ContainsFunc(s.nodes[n].note().Talks, func(call string) bool { return answers(call, s.calls[side]) })
	})
}

// arms returns what only the side of a fork that leads to some nodes runs, and what only its other side does.
func (s *search) arms(f *fork, to []int) (own, other set) {
	var sides [2][]int
	for _, next := range s.after(f.nodes) {
		if slices.Contains(f.nodes, next) {
			continue
		} else if s.reach([]int{next}, s.with(s.stops, f.nodes...)).hasAny(to) {
			sides[0] = append(sides[0], next)
		} else {
			sides[1] = append(sides[1], next)
		}
	}
	own, other = s.reach(sides[0], s.setOf(f.nodes)), s.reach(sides[1], s.setOf(f.nodes))
	// The optimiser may have given each side its own copy of a call that both make.
	calls := s.where(func(n int) bool { return (own[n] || other[n]) && s.nodes[n].note().Talks != nil })
	place := func(n int) string { return fmt.Sprint(s.nodes[n].frames(s.nodes[n].index)) }
	inOwn, inOther := map[string]bool{}, map[string]bool{}
	for _, n := range calls {
		at := place(n)
		inOwn[at], inOther[at] = inOwn[at] || own[n], inOther[at] || other[n]
	}
	for _, n := range calls {
		own[n], other[n] = inOwn[place(n)], inOther[place(n)]
	}
	for n := range own {
		own[n], other[n] = own[n] && !other[n], other[n] && !own[n]
	}
	return own, other
}

// seeDivision marks a fork whose other side has a counterpart of its own for one side's call. Nor
// does a rank harm one that waits for a message by going past that call, but only by going past the counterpart.
func (s *search) seeDivision(f *fork, side int) {
	own, other := s.arms(f, s.ends[side])
	counterparts := s.counterparts(side)
	if own.hasAny(s.ends[side]) && (other.hasAny(counterparts) || (isMessage(s.calls[side]) && !own.hasAny(counterparts))) {
		f.ofCollectives = !isMessage(s.calls[0]) && !isMessage(s.calls[1])
		f.dividesWork, f.arm, f.otherArm, f.side = true, own, other, side
	}
}

// withholding returns the forks at which a side can have gone past the counterpart of the other's call.
func (s *search) withholding(side int) (forks []fork) {
	counterparts := s.counterparts(1 - side)
	talks := s.where(func(n int) bool { return slices.ContainsFunc(s.nodes[n].note().Talks, isMessage) })
	for _, call := range counterparts[:min(len(counterparts), mostRivals)] {
		if slices.Contains(s.ends[side], call) {
			continue
		}
		for _, f := range s.between([]int{call}, s.ends[side], s.waits) {
			if _, other := s.arms(&f, []int{call}); !other.hasAny(talks) {
				f.effect, f.side, f.indirect, f.needsDivision = snapshot.Withholds, side, true, !isMessage(s.calls[1-side])
				forks = append(forks, f)
			}
		}
	}
	return forks
}

// shifting returns the forks with a collective of one kind on both sides. Ranks that part there go on
// together, each a call behind or ahead, until they come to calls that do not match.
func (s *search) shifting() (forks []fork) {
	for _, name := range slices.Compact(slices.Clone(s.calls[:])) {
		alike := s.where(func(n int) bool { return name != "" && s.nodes[n].note().Waits == name })
		for _, call := range alike[:min(len(alike), mostRivals)] {
			if reached := s.reach([]int{call}, s.setOf()); !reached.hasAny(s.ends[0]) || !reached.hasAny(s.ends[1]) {
				continue
			}
			rivals := slices.DeleteFunc(slices.Clone(alike), func(n int) bool { return n == call })
			for _, f := range s.between([]int{call}, rivals, s.stops) {
				if slices.ContainsFunc(f.nodes, s.hasTwoWaysOn) {
					f.effect, f.indirect = snapshot.Shifts, true
					forks = append(forks, f)
				}
			}
		}
	}
	return forks
}

// hasTwoWaysOn reports whether several sides of a branch lead to where the ranks are. If not, all have taken the same.
func (s *search) hasTwoWaysOn(branch int) bool {
	ways := 0
	for _, next := range s.nodes[branch].next {
		if reached := s.reach([]int{next}, s.setOf()); reached.hasAny(s.ends[0]) || reached.hasAny(s.ends[1]) {
			ways++
		}
	}
	return ways > 1
}

// since returns the nodes that the ranks can have run between a fork and their calls.
func (s *search) since(f *fork) []int {
	barriers := s.stops
	if f.effect == snapshot.Shifts {
		barriers = s.setOf()
	}
	before := make([][]int, len(s.nodes))
	for n, reached := range s.reach(s.after(f.nodes), barriers) {
		for _, next := range s.nodes[n].next {
			if reached && !barriers[n] {
				before[next] = append(before[next], n)
			}
		}
	}
	leads := s.setOf()
	for queue := slices.Concat(s.ends[0], s.ends[1]); len(queue) > 0; queue = queue[1:] {
		if !leads[queue[0]] {
			leads[queue[0]], queue = true, append(queue, before[queue[0]]...)
		}
	}
	return s.where(func(n int) bool { return leads[n] && n != s.last })
}

// enclosingLoops returns the forks that end the loops around the first end, innermost first.
func (s *search) enclosingLoops() (forks []fork) {
	for a := s.nodes[s.ends[0][0]].activation; a != nil; a = a.caller {
		for _, loop := range loopsAround(a.Code, a.sites[0][0]) {
			for i, in := range a.Code {
				if in.Kind != flow.Test || !leaves(a.Code, loop, i) {
					continue
				}
				if frames := s.locate(&s.nodes[a.first+i]); frames != nil {
					forks = append(forks, fork{nodes: []int{a.first + i}, frames: frames})
				}
			}
		}
	}
	return distinct(forks)
}

// distinct keeps the first fork of each statement.
func distinct(all []fork) (forks []fork) {
	for _, f := range all {
		if !slices.ContainsFunc(forks, func(g fork) bool { return slices.Equal(f.frames, g.frames) }) {
			forks = append(forks, f)
		}
	}
	return forks
}
