package waitgraph

import "slices"

// Knots returns the roots of the trouble among the nodes marked in within:
// the strongly connected components that wait on no other marked node. Each
// is in rising order.
func (g *Graph) Knots(within []bool) [][]Node {
	// Tarjan's algorithm, with its own stack: a ring may be a million deep.
	type visit struct {
		node Node
		edge int32
	}
	var (
		order     = make([]int32, len(g.need)) // 0 until visited
		low       = make([]int32, len(g.need))
		component = make([]int32, len(g.need)) // 0 until assigned
		open      = make([]Node, 0, len(g.need))
		path      = make([]visit, 0, len(g.need))
		clock     int32
		knots     [][]Node
	)
	enter := func(n Node) {
		clock++
		order[n], low[n] = clock, clock
		open, path = append(open, n), append(path, visit{node: n})
	}
	for start := range g.need {
		if within[start] && order[start] == 0 {
			enter(Node(start))
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			n := top.node
			if out := g.Awaited(n); int(top.edge) < len(out) {
				m := out[top.edge]
				top.edge++
				if within[m] && order[m] == 0 {
					enter(m)
				} else if within[m] && component[m] == 0 {
					low[n] = min(low[n], order[m])
				}
				continue
			}
			path = path[:len(path)-1]
			if len(path) > 0 {
				parent := path[len(path)-1].node
				low[parent] = min(low[parent], low[n])
			}
			if low[n] != order[n] {
				continue
			}
			first := len(open) - 1
			for open[first] != n {
				first--
			}
			members := open[first:]
			open = open[:first]
			for _, m := range members {
				component[m] = order[n]
			}
			leaves := func(m Node) bool {
				return slices.ContainsFunc(g.Awaited(m), func(to Node) bool { return within[to] && component[to] != order[n] })
			}
			if !slices.ContainsFunc(members, leaves) {
				slices.Sort(members)
				knots = append(knots, slices.Clone(members))
			}
		}
	}
	return knots
}
