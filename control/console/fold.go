package console

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// mostGroups bounds the different answers that are listed.
const mostGroups = 12

// Outlier ends the line of a value that stands out.
const Outlier = "  <- outlier"

// Group is ranks that gave the same answer.
type Group struct {
	Ranks snapshot.RankSet
	Text  string
}

// fold groups replies by what describe says, leaving out the empty answers.
func fold(replies []control.Reply, describe func(*control.Reply) string) []Group {
	var groups []Group
	members := map[string][]int{}
	for i := range replies {
		text := describe(&replies[i])
		if text != "" && members[text] == nil {
			groups = append(groups, Group{Text: text})
		}
		members[text] = append(members[text], replies[i].Rank)
	}
	for i := range groups {
		groups[i].Ranks = snapshot.NewRankSet(members[groups[i].Text]...)
	}
	return groups
}

// list adds the replies, with equal ones on one line.
func (r *Result) list(describe func(*control.Reply) string) { r.table("", fold(r.Replies, describe)) }

func (r *Result) table(indent string, groups []Group) {
	shown, width := groups[:min(len(groups), mostGroups)], 0
	for _, g := range shown {
		width = max(width, len(wording.Ranks(g.Ranks)))
	}
	for _, g := range shown {
		text := fmt.Sprintf("%s%-*s  %s", indent, width, wording.Ranks(g.Ranks), g.Text)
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

// Variable is one across the ranks, with those of equal value in a group.
type Variable struct {
	Name, Type string
	Groups     []Group
	// samples has a reply with this variable alone for each rank.
	samples []control.Reply
}

// values adds each variable with its values across the ranks.
func (r *Result) values() {
	for _, v := range Across(r.Replies) {
		if len(v.Groups) == 1 {
			r.printf("%s = %s  (%s)", v.Name, v.Groups[0].Text, wording.Ranks(v.Groups[0].Ranks))
			continue
		}
		r.Lines = append(r.Lines, strings.TrimSuffix(v.Name+"  ("+v.Type+")", "  ()"))
		r.table("  ", v.Groups)
		r.plot(v.samples)
	}
}

// Across folds the values in some replies. Whole values are compared, by their digests.
func Across(all []control.Reply) (variables []Variable) {
	// A name may be given to several variables, in nested blocks.
	type variable struct {
		name, typ string
		nth       int
	}
	var order []variable
	samples := map[variable][]control.Reply{}
	for _, reply := range all {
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
		groups := fold(replies, func(r *control.Reply) string { return shown(r.Values[0]) + "\x00" + r.Values[0].Digest })
		for i := range groups {
			groups[i].Text, _, _ = strings.Cut(groups[i].Text, "\x00")
		}
		tellApart(groups)
		for i := range groups {
			if slices.ContainsFunc(replies, func(r control.Reply) bool { return r.Values[0].Partial }) {
				groups[i].Text += "  (too large to compare in full)"
			}
		}
		odd := outliers(replies, groups)
		if len(groups) > mostGroups { // outliers must be among the groups that are shown
			slices.SortStableFunc(groups, func(a, b Group) int {
				return b.Ranks.Intersect(odd).Len() - a.Ranks.Intersect(odd).Len()
			})
		}
		for i, g := range groups {
			if odd.Contains(g.Ranks.Min()) {
				groups[i].Text += Outlier
			}
		}
		variables = append(variables, Variable{v.name, v.typ, groups, replies})
	}
	return variables
}

// tellApart shortens the texts of several values, and keeps them from looking like that of the most ranks.
func tellApart(groups []Group) {
	if len(groups) < 2 {
		return
	}
	most := slices.MaxFunc(groups, func(a, b Group) int { return a.Ranks.Len() - b.Ranks.Len() })
	usual := strings.Split(most.Text, ", ")
	for i, g := range groups {
		if groups[i].Text = shortened(g.Text); g.Ranks.Equal(most.Ranks) || groups[i].Text != shortened(most.Text) {
			continue
		}
		own, k := strings.Split(g.Text, ", "), 0
		for k < min(len(own), len(usual)) && own[k] == usual[k] {
			k++
		}
		if k == len(own) {
			groups[i].Text += "  (differs further on)"
		} else {
			groups[i].Text += "  (differs further on, first with " + strings.Trim(own[k], "{}") + ")"
		}
	}
}

// shortened cuts an array of numbers that is cut already to a line, for a table of several.
func shortened(text string) string {
	const width = 40
	end, depth := strings.Index(text, ", ... "), len(text)-len(strings.TrimLeft(text, "{"))
	if end < width || depth >= width || !strings.HasSuffix(text, " in all}") || strings.ContainsAny(text[depth:], `{"(=`) {
		return text
	}
	return text[:max(depth, strings.LastIndex(text[:width], ", "))] + text[end:]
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
func outliers(replies []control.Reply, groups []Group) snapshot.RankSet {
	var all, odd []int
	var xs []float64
	for _, r := range replies {
		all = append(all, r.Rank)
		if r.Values[0].Number != nil {
			xs = append(xs, *r.Values[0].Number)
		}
	}
	if most := slices.MaxFunc(groups, func(a, b Group) int { return a.Ranks.Len() - b.Ranks.Len() }); 3*most.Ranks.Len() >= 2*len(all) {
		return snapshot.NewRankSet(all...).Minus(most.Ranks)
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
