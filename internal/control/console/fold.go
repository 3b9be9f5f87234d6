package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// mostGroups bounds the different answers that are listed.
const mostGroups = 12

// Outlier ends the line of a value that stands out.
const Outlier = "  <- outlier"

// group is ranks that gave the same answer.
type group struct {
	ranks snapshot.RankSet
	text  string
}

// fold groups replies by what describe says, leaving out the empty answers.
func fold(replies []control.Reply, describe func(*control.Reply) string) []group {
	var groups []group
	members := map[string][]int{}
	for i := range replies {
		text := describe(&replies[i])
		if text != "" && members[text] == nil {
			groups = append(groups, group{text: text})
		}
		members[text] = append(members[text], replies[i].Rank)
	}
	for i := range groups {
		groups[i].ranks = snapshot.NewRankSet(members[groups[i].text]...)
	}
	return groups
}

// list adds the replies, with equal ones on one line.
func (r *Result) list(describe func(*control.Reply) string) { r.table("", fold(r.Replies, describe)) }

func (r *Result) table(indent string, groups []group) {
	shown, width := groups[:min(len(groups), mostGroups)], 0
	for _, g := range shown {
		width = max(width, len(wording.Ranks(g.ranks)))
	}
	for _, g := range shown {
		text := fmt.Sprintf("%s%-*s  %s", indent, width, wording.Ranks(g.ranks), g.text)
		for line := range strings.SplitSeq(text, "\n") {
			r.Lines = append(r.Lines, strings.TrimRight(line, " "))
		}
	}
	if len(shown) < len(groups) {
		r.printf("%s... and %s; narrow the focus to see them", indent, wording.Count(len(groups)-len(shown), "more answer"))
	}
}

func frame(f snapshot.Frame) string {
	if f.File == "" && f.Function != "" {
		return f.Function + "  " + f.Module
	}
	return strings.TrimSpace(wording.Function(f) + "  " + wording.Line(f.File, f.Line))
}

// place describes a rank's state and location.
func place(r *control.Reply) string {
	switch {
	case r.State == control.Free:
		return "running free"
	case r.State == control.Exited:
		return r.Reason
	case r.State == control.Running:
		return "running"
	case r.Frame == nil:
		return "stopped (" + r.Reason + ")"
	}
	return "stopped in " + frame(*r.Frame) + "  (" + r.Reason + ")"
}

// values adds each variable with its values across the ranks.
func (r *Result) values() {
	// A name may be given to several variables, in nested blocks.
	type variable struct {
		name, typ string
		nth       int
	}
	var order []variable
	samples := map[variable][]control.Reply{}
	for _, reply := range r.Replies {
		seen := map[string]int{}
		for _, v := range reply.Values {
			key := variable{name: v.Name, nth: seen[v.Name]}
			seen[v.Name]++
			if samples[key] == nil {
				order = append(order, variable{v.Name, v.Type, key.nth})
			}
			samples[key] = append(samples[key], control.Reply{Rank: reply.Rank, Values: []control.Value{v}})
		}
	}
	for _, v := range order {
		replies := samples[variable{name: v.name, nth: v.nth}]
		groups := fold(replies, func(r *control.Reply) string { return cmp.Or(r.Values[0].Text, "<"+r.Values[0].Error+">") })
		if len(groups) == 1 {
			r.printf("%s = %s  (%s)", v.name, groups[0].text, wording.Ranks(groups[0].ranks))
			continue
		}
		r.Lines = append(r.Lines, strings.TrimSuffix(v.name+"  ("+v.typ+")", "  ()"))
		odd := outliers(replies, groups)
		if len(groups) > mostGroups { // outliers must be among the groups that are shown
			slices.SortStableFunc(groups, func(a, b group) int {
				return b.ranks.Intersect(odd).Len() - a.ranks.Intersect(odd).Len()
			})
		}
		for i, g := range groups {
			if odd.Contains(g.ranks.Min()) {
				groups[i].text += Outlier
			}
		}
		r.table("  ", groups)
		r.plot(replies)
	}
}

// numbers returns the replies' values, or nil unless all are numbers.
func numbers(replies []control.Reply) []float64 {
	var xs []float64
	for _, r := range replies {
		if r.Values[0].Number == nil {
			return nil
		}
		xs = append(xs, *r.Values[0].Number)
	}
	return xs
}

// outliers returns the ranks that differ from a clear majority or, failing
// that, whose numbers lie far from the others' or are not finite.
func outliers(replies []control.Reply, groups []group) snapshot.RankSet {
	var all, odd []int
	var xs []float64
	for _, r := range replies {
		all = append(all, r.Rank)
		if r.Values[0].Number != nil {
			xs = append(xs, *r.Values[0].Number)
		}
	}
	if most := slices.MaxFunc(groups, func(a, b group) int { return a.ranks.Len() - b.ranks.Len() }); 3*most.ranks.Len() >= 2*len(all) {
		return snapshot.NewRankSet(all...).Minus(most.ranks)
	}
	if 3*len(xs) < 2*len(all) || len(all) < 4 {
		return snapshot.RankSet{}
	}
	const farOut = 8 // median absolute deviations
	centre := median(xs)
	for i, x := range xs {
		xs[i] = math.Abs(x - centre)
	}
	spread := median(xs)
	for _, r := range replies {
		if x := r.Values[0].Number; x == nil || (spread > 0 && math.Abs(*x-centre) > farOut*spread) {
			odd = append(odd, r.Rank)
		}
	}
	return snapshot.NewRankSet(odd...)
}

func median(xs []float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	return sorted[(len(xs)-1)/2]/2 + sorted[len(xs)/2]/2
}

// plot adds a line that shows numbers across the ranks.
func (r *Result) plot(replies []control.Reply) {
	const width = 40
	xs := numbers(replies)
	if len(xs) < 3 || slices.Min(xs) == slices.Max(xs) {
		return
	}
	low, high := slices.Min(xs), slices.Max(xs)
	for i, x := range xs {
		xs[i] = (x/2 - low/2) / (high/2 - low/2)
	}
	r.printf("  by rank: [%s] from %.6g to %.6g", wording.Plot(xs, width), low, high)
}
