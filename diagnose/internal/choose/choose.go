// Package choose ranks hypotheses. It is the only place that does, and
// docs/internals/diagnosis.md states its rules.
package choose

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/snapshot"
)

// Rule prefers the hypothesis with the lower score.
type Rule struct {
	Name  string
	Score func(detect.Hypothesis) int
}

// Rules are tried in order, until one tells two hypotheses apart.
var Rules = []Rule{
	{"no benign reading", func(h detect.Hypothesis) int { return min(1, len(h.Benign)) }},
	{"the stronger basis", func(h detect.Hypothesis) int { return -int(h.Basis) }},
	{"the fewest culprits", func(h detect.Hypothesis) int { return h.Culprits.Len() }},
	{"the more particular kind", func(h detect.Hypothesis) int { return slices.Index(particular, h.Kind) }},
}

// particular are the kinds that a more particular one comes before. A tag is wrong more often
// than a communicator, and that than a source.
var particular = []snapshot.Kind{snapshot.CommMismatch, snapshot.SourceMismatch, snapshot.CollectiveMismatch, snapshot.Cycle}

// Compare orders two hypotheses, the better first.
func Compare(g, h detect.Hypothesis) int {
	for _, rule := range Rules {
		if order := cmp.Compare(rule.Score(g), rule.Score(h)); order != 0 {
			return order
		}
	}
	return 0
}

// Choice is the best hypothesis about a trouble, and what the others add.
type Choice struct {
	detect.Hypothesis
	// Agreeing name the same culprits, from other evidence.
	Agreeing []detect.Hypothesis
	// RunnerUp is nil unless one that names others comes close.
	RunnerUp *detect.Hypothesis
}

// Best chooses among hypotheses, of which there must be one.
func Best(all []detect.Hypothesis) Choice {
	all = slices.SortedStableFunc(slices.Values(all), Compare)
	c := Choice{Hypothesis: all[0]}
	for _, h := range all[1:] {
		switch {
		case h.Culprits.Equal(c.Culprits):
			c.Agreeing = append(c.Agreeing, h)
		case c.RunnerUp == nil && isClose(h, c.Hypothesis):
			c.RunnerUp = &h
		}
	}
	return c
}

// isClose reports whether a hypothesis that has lost does more than describe the waits, while the
// best one shows no certain mistake. One with a benign reading must have lost by that alone.
func isClose(h, best detect.Hypothesis) bool {
	return h.Basis > detect.Waits && !best.Basis.IsCertain() && (h.Benign == "" || h.Basis >= best.Basis)
}
