// Package waitgraph is a wait-for graph with AND and OR nodes. Every operation
// takes time linear in the number of nodes and edges.
package waitgraph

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
	need    []Need
	out, in [][]Node
}

// Add adds a node that waits on the given ones.
func (g *Graph) Add(need Need, on ...Node) Node {
	n := Node(len(g.need))
	g.need, g.out, g.in = append(g.need, need), append(g.out, nil), append(g.in, nil)
	for _, m := range on {
		g.Wait(n, m)
	}
	return n
}

// Wait makes n wait on m as well.
func (g *Graph) Wait(n, m Node) {
	g.out[n] = append(g.out[n], m)
	g.in[m] = append(g.in[m], n)
}

// Awaited returns the nodes that n waits on.
func (g *Graph) Awaited(n Node) []Node { return g.out[n] }

// Waiters returns the nodes that wait on n.
func (g *Graph) Waiters(n Node) []Node { return g.in[n] }

// Stuck reports for each node whether it can never go on, given that the free
// ones can whatever they wait on.
func (g *Graph) Stuck(free func(Node) bool) []bool {
	stuck := make([]bool, len(g.need))
	missing := make([]int, len(g.need))
	var released []Node
	for i, need := range g.need {
		missing[i] = len(g.out[i])
		if need == Any {
			missing[i] = 1
		}
		if stuck[i] = missing[i] > 0 && !free(Node(i)); !stuck[i] {
			released = append(released, Node(i))
		}
	}
	for i := 0; i < len(released); i++ {
		for _, n := range g.in[released[i]] {
			if missing[n]--; missing[n] == 0 && stuck[n] {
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
	seen := make(map[Node]bool, len(start))
	var queue []Node
	push := func(nodes []Node) {
		for _, n := range nodes {
			if !seen[n] {
				seen[n] = true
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
