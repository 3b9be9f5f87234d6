// Package waitgraph is a wait-for graph with AND and OR nodes. Every operation
// takes time linear in the number of nodes and edges.
package waitgraph

import "slices"

// Node names a node of a Graph. Nodes are numbered from 0 as they are added.
type Node int32

// Need says how many of the nodes that a node waits on must go on first.
type Need bool

const (
	// All of them. A node that needs all of nothing can go on.
	All Need = false
	// Any one of them. A node that needs any of nothing can never go on.
	Any Need = true
)

// Graph is a wait-for graph. The zero value is empty.
type Graph struct {
	need []Need
	// Edge i says that from[i] waits on to[i].
	from, to []Node
	// out and in are made when first asked for, and dropped by any change.
	out, in *adjacency
}

// Grow makes room for more nodes and edges.
func (g *Graph) Grow(nodes, edges int) {
	g.need, g.from, g.to = slices.Grow(g.need, nodes), slices.Grow(g.from, edges), slices.Grow(g.to, edges)
}

// Add adds a node that waits on the given ones.
func (g *Graph) Add(need Need, on ...Node) Node {
	n := Node(len(g.need))
	g.need, g.out, g.in = append(g.need, need), nil, nil
	for _, m := range on {
		g.Wait(n, m)
	}
	return n
}

// Wait makes n wait on m as well.
func (g *Graph) Wait(n, m Node) {
	g.from, g.to, g.out, g.in = append(g.from, n), append(g.to, m), nil, nil
}

// Awaited returns the nodes that n waits on.
func (g *Graph) Awaited(n Node) []Node {
	if g.out == nil {
		g.out = sortEdges(len(g.need), g.from, g.to)
	}
	return g.out.of(n)
}

// Waiters returns the nodes that wait on n.
func (g *Graph) Waiters(n Node) []Node {
	if g.in == nil {
		g.in = sortEdges(len(g.need), g.to, g.from)
	}
	return g.in.of(n)
}

// adjacency holds the far ends of all edges, those of each node together.
type adjacency struct {
	start []int32
	ends  []Node
}

func (a *adjacency) of(n Node) []Node { return slices.Clip(a.ends[a.start[n]:a.start[n+1]]) }

func sortEdges(nodes int, near, far []Node) *adjacency {
	a := &adjacency{make([]int32, nodes+1), make([]Node, len(far))}
	for _, n := range near {
		a.start[n]++
	}
	for n := range nodes {
		a.start[n+1] += a.start[n]
	}
	for i, n := range slices.Backward(near) {
		a.start[n]--
		a.ends[a.start[n]] = far[i]
	}
	return a
}

// Stuck reports for each node whether it can never go on, given that the free
// ones can whatever they wait on.
func (g *Graph) Stuck(free func(Node) bool) []bool {
	stuck := make([]bool, len(g.need))
	missing := make([]int32, len(g.need))
	var released []Node
	for i, need := range g.need {
		missing[i] = int32(len(g.Awaited(Node(i))))
		if need == Any {
			missing[i] = 1
		}
		stuck[i] = missing[i] > 0 && !free(Node(i))
		if !stuck[i] {
			released = append(released, Node(i))
		}
	}
	for i := 0; i < len(released); i++ {
		for _, n := range g.Waiters(released[i]) {
			missing[n]--
			if missing[n] == 0 && stuck[n] {
				stuck[n] = false
				released = append(released, n)
			}
		}
	}
	return stuck
}

// Flood calls visit once for each node that next leads to from the start
// nodes, those included. It goes on from a node only if visit returns true.
func Flood(start []Node, next func(Node) []Node, visit func(Node) bool) {
	seen := map[Node]uint64{} // a bit for each node, as neighbours often come together
	queue := make([]Node, 0, len(start))
	push := func(nodes []Node) {
		for _, n := range nodes {
			if word, bit := seen[n/64], uint64(1)<<(n%64); word&bit == 0 {
				seen[n/64] = word | bit
				queue = append(queue, n)
			}
		}
	}
	push(start)
	for i := 0; i < len(queue); i++ {
		if visit(queue[i]) {
			push(next(queue[i]))
		}
	}
}
