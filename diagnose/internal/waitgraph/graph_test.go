package waitgraph

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/internal/testkit/seed"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "3000")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func drawGraph(t *rapid.T) (g *Graph, marked []bool) {
	g = &Graph{}
	n := rapid.IntRange(1, 9).Draw(t, "nodes")
	for range n {
		g.Add(Need(rapid.Bool().Draw(t, "any")))
	}
	for from := range n {
		for _, to := range rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 3).Draw(t, "edges") {
			g.Wait(Node(from), Node(to))
		}
	}
	return g, rapid.SliceOfN(rapid.Bool(), n, n).Draw(t, "marked")
}

// The stuck nodes are the union of all sets in which nobody can go on without
// another member, found here by trying every set.
func TestStuckIsTheLargestClosedSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, free := drawGraph(t)
		union := 0
		for set := range 1 << len(free) {
			inside := func(n Node) bool { return set>>n&1 == 1 }
			closed := true
			for n := range Node(len(free)) {
				held := slices.ContainsFunc(g.Awaited(n), inside)
				if g.need[n] == Any {
					held = !slices.ContainsFunc(g.Awaited(n), func(m Node) bool { return !inside(m) })
				}
				closed = closed && (!inside(n) || (held && !free[n]))
			}
			if closed {
				union |= set
			}
		}
		for n, stuck := range g.Stuck(func(n Node) bool { return free[n] }) {
			if want := union>>n&1 == 1; stuck != want {
				t.Fatalf("node %d: stuck is %v, want %v", n, stuck, want)
			}
		}
	})
}

func TestKnotsAreWhatEveryReachedNodeLeadsBackTo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, within := drawGraph(t)
		reach := func(from Node) (nodes []Node) {
			Flood([]Node{from}, g.Awaited, func(n Node) bool {
				if within[n] {
					nodes = append(nodes, n)
				}
				return within[n]
			})
			slices.Sort(nodes)
			return nodes
		}
		var want [][]Node
		for n := range Node(len(within)) {
			reached := reach(n)
			if within[n] && reached[0] == n && !slices.ContainsFunc(reached, func(m Node) bool { return !slices.Contains(reach(m), n) }) {
				want = append(want, reached)
			}
		}
		got := g.Knots(within)
		slices.SortFunc(got, slices.Compare)
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
