package parting

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/internal/testkit/seed"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// By Menger's theorem, two ways that never meet exist just if no one node lies on all the ways.
func TestForksAreTheBranchesWithTwoSeparateWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(4, 12).Draw(t, "size")
		step := Step{Code: make(flow.Function, size), Notes: make([]Note, size)}
		for i := range step.Code {
			kind := rapid.SampledFrom([]flow.Kind{flow.Plain, flow.Test, flow.Test, flow.Jump}).Draw(t, "kind")
			step.Code[i] = flow.Instruction{Kind: kind, Target: rapid.IntRange(0, size-1).Draw(t, "target")}
		}
		sites := rapid.SliceOfNDistinct(rapid.IntRange(0, size-1), 2, 2, rapid.ID).Draw(t, "sites")
		routes := [2]Route{{step}, {step}}
		routes[0][0].Sites, routes[1][0].Sites = sites[:1], sites[1:]
		g := newGraph(routes, nil)
		ends := slices.Concat(g.ends[:]...)
		want := g.where(func(n int) bool {
			for cut := range g.nodes {
				reached := g.reach([]int{n}, g.setOf(ends, []int{cut}))
				if reached[cut] = false; cut != n && !reached.hasAny(ends) {
					return false
				}
			}
			return !slices.Contains(ends, n)
		})
		if got := g.forks(g.ends[0], g.ends[1], g.setOf()); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
