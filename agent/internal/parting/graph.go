package parting

import (
	"slices"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/snapshot"
)

// These bound how far a graph follows the calls of helpers.
const deepestHelper, mostNodes = 4, 60_000

// graph has the ways through the functions of two routes. A call on a route, or of a helper, leads
// into its function, and that one's returns lead back. Any other call is a single node.
type graph struct {
	nodes []node
	// ends has, for each route, the nodes that its rank may be in.
	ends [2][]int
	// last is the node at which the outermost function has returned.
	last int
	// walks counts the passes over the nodes.
	walks int
}

type node struct {
	*activation
	index int
	next  []int
}

// activation is one call of a function: a frame on one of the stacks or on both, or a helper's.
type activation struct {
	*Step
	caller *activation
	// from are the caller's instructions that made the call, and first is the node of this function's entry.
	from  []int
	first int
	// sites has, for each route that passes here, its instructions.
	sites [2][]int
	// depth counts the helpers from a route down to here.
	depth int
}

func (n *node) instruction() flow.Instruction {
	if n.activation == nil {
		return flow.Instruction{Kind: flow.Stop}
	}
	return n.Code[n.index]
}

// note is empty for a call that leads into its function, which then speaks for itself.
func (n *node) note() Note {
	if n.activation == nil {
		return Note{}
	}
	return n.Notes[n.index]
}

// frames returns the user's frames at one of the activation's instructions, outermost first.
func (a *activation) frames(instruction int) []snapshot.Frame {
	if a == nil {
		return nil
	}
	if a.caller == nil {
		return a.place(instruction)
	}
	return slices.Concat(a.caller.frames(a.from[0]), a.place(instruction))
}

// newGraph returns nil for routes that start in different functions. An empty route is
// that of a rank which has left the other's outermost function.
func newGraph(routes [2]Route, helpers map[string]Step) *graph {
	g := &graph{nodes: []node{{}}}
	var all []*activation
	for side, route := range routes {
		var caller *activation
		for i := range route {
			var from []int
			if caller != nil {
				from = caller.sites[side]
			}
			at := slices.IndexFunc(all, func(a *activation) bool {
				return a.caller == caller && a.ID == route[i].ID && slices.Equal(a.from, from)
			})
			if at < 0 && caller == nil && all != nil {
				return nil
			} else if at < 0 {
				at, all = len(all), append(all, g.add(route[i], caller, from))
			}
			caller = all[at]
			caller.sites[side] = route[i].Sites
		}
		g.ends[side] = []int{g.last}
		if caller != nil {
			g.ends[side] = caller.nodesOf(caller.sites[side])
		}
	}
	for i := 0; i < len(all); i++ {
		all = append(all, g.addHelpers(all[i], helpers)...)
	}
	for _, a := range all {
		g.link(a)
	}
	return g
}

func (g *graph) add(step Step, caller *activation, from []int) *activation {
	step.Notes = slices.Clone(step.Notes)
	a := &activation{Step: &step, caller: caller, from: from, first: len(g.nodes)}
	for i := range step.Code {
		g.nodes = append(g.nodes, node{a, i, a.nodesOf(step.Code.Next(i))})
	}
	return a
}

func (g *graph) addHelpers(a *activation, helpers map[string]Step) (added []*activation) {
	for i, note := range a.Notes {
		step, known := helpers[note.Helper]
		if known && !a.isSite(i) && a.depth < deepestHelper && len(g.nodes)+len(step.Code) < mostNodes {
			added = append(added, g.add(step, a, []int{i}))
			added[len(added)-1].depth = a.depth + 1
		}
	}
	return added
}

func (a *activation) isSite(instruction int) bool {
	return slices.Contains(a.sites[0], instruction) || slices.Contains(a.sites[1], instruction)
}

func (a *activation) nodesOf(instructions []int) (nodes []int) {
	for _, i := range instructions {
		nodes = append(nodes, a.first+i)
	}
	return nodes
}

// link joins an activation to its caller, which has been linked already.
func (g *graph) link(a *activation) {
	after := g.afterReturn(a)
	for i, in := range a.Code {
		n := &g.nodes[a.first+i]
		switch in.Kind {
		case flow.Return, flow.TailCall:
			n.next = after
		case flow.Throw:
			for catcher := a; catcher != nil; catcher = catcher.caller {
				n.next = append(n.next, catcher.nodesOf(catcher.Code.Handlers())...)
			}
			n.next = append(n.next, g.last)
		case flow.Stop:
			if in.Callee != "" { // such as exit, whose handlers may finalize
				n.next = []int{g.last}
			}
		}
	}
	for _, site := range a.from {
		g.nodes[a.caller.first+site].next = []int{a.first}
		a.caller.Notes[site] = Note{Place: a.caller.Notes[site].Place}
	}
}

func (g *graph) afterReturn(a *activation) (nodes []int) {
	if a.caller == nil {
		return []int{g.last}
	}
	for _, site := range a.from {
		if a.caller.Code[site].Kind == flow.TailCall {
			return g.afterReturn(a.caller)
		}
		nodes = append(nodes, a.caller.nodesOf(a.caller.Code.Next(site))...)
	}
	return nodes
}

// isSpent reports whether the searches have had their share of time, which is about a second.
func (g *graph) isSpent() bool { return g.walks*len(g.nodes) > 200_000_000 }

// set marks some nodes.
type set []bool

func (g *graph) setOf(lists ...[]int) set {
	s := make(set, len(g.nodes))
	for _, n := range slices.Concat(lists...) {
		s[n] = true
	}
	return s
}

func (s set) hasAny(nodes []int) bool {
	return slices.ContainsFunc(nodes, func(n int) bool { return s[n] })
}

// where lists the nodes for which something holds.
func (g *graph) where(holds func(n int) bool) (nodes []int) {
	for n := range g.nodes {
		if holds(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// reach returns the nodes that can be come to from some others, those included. No way leads on from a barrier.
func (g *graph) reach(from []int, barriers set) set {
	g.walks++
	reached := g.setOf(from)
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if barriers[queue[0]] {
			continue
		}
		for _, n := range g.nodes[queue[0]].next {
			if !reached[n] {
				reached[n], queue = true, append(queue, n)
			}
		}
	}
	return reached
}

// forks returns the nodes from which two ways that never meet lead to one of some nodes and to one of
// others, past no barrier. Those are the branches on which it depends where a rank arrives.
func (g *graph) forks(some, others []int, barriers set) (forks []int) {
	// Against the direction of the ways, a fork is dominated by nothing but the root.
	g.walks += 10
	root, ends := len(g.nodes), g.setOf(some, others)
	back := make([][]int, root+3)
	back[root], back[root+1], back[root+2] = []int{root + 1, root + 2}, some, others
	for n := range g.nodes {
		for _, next := range g.nodes[n].next {
			if !barriers[n] && !ends[n] {
				back[next] = append(back[next], n)
			}
		}
	}
	for n, dominator := range dominators(back, root)[:root] {
		if kind := g.nodes[n].instruction().Kind; dominator == root && (kind == flow.Test || kind == flow.Switch) {
			forks = append(forks, n)
		}
	}
	return forks
}
