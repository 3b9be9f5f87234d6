package text

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/ui/internal/view"
)

const (
	mostBranches   = 6
	mostStackLines = 40
)

// Stacks adds the merged stack tree, outermost frames first. A frame is
// indented only where the ranks' stacks diverge, and only there are ranks named.
func (d *Doc) Stacks(j *view.Job, tree []*view.StackNode) {
	d.job = j.ID
	first := len(d.Lines)
	d.branches(j, tree, "  ", true)
	if shown := d.limit(len(d.Lines)-first, mostStackLines); first+shown < len(d.Lines) {
		left := len(d.Lines) - first - shown
		d.Lines = d.Lines[:first+shown]
		d.more("  ", left, "frame")
	}
}

func (d *Doc) branches(j *view.Job, nodes []*view.StackNode, indent string, top bool) {
	shown := d.limit(len(nodes), mostBranches)
	if shown < len(nodes) { // show the ranks at fault first, then the largest groups
		blamed := func(n *view.StackNode) int { return min(1, n.Ranks.Intersect(j.Roots).Len()) }
		nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b *view.StackNode) int {
			return cmp.Or(blamed(b)-blamed(a), b.Ranks.Len()-a.Ranks.Len())
		})
	}
	for i, n := range nodes[:shown] {
		lead, below := indent+"+- ", indent+"|  "
		if top {
			lead, below = indent, indent
		} else if i == len(nodes)-1 {
			below = indent + "   "
		}
		d.frame(n, lead, true)
		if top {
			below += "  "
		}
		for len(n.Callees) == 1 {
			parted := !n.Callees[0].Ranks.Equal(n.Ranks)
			n = n.Callees[0]
			d.frame(n, below, parted)
		}
		d.branches(j, n.Callees, below, false)
	}
	if shown < len(nodes) {
		d.more(indent, len(nodes)-shown, "frame")
	}
}

func (d *Doc) frame(n *view.StackNode, lead string, named bool) {
	name, place := S(Plain, wording.Function(n.Frame)), S(Place, wording.Line(n.File, n.Line))
	if n.File == "" && n.Function != "" {
		place = S(Faint, n.Module)
	}
	spans := []Span{S(Faint, lead), name}
	if place.text != "" {
		spans = append(spans, S(Plain, "  "), place)
	}
	if n.Inlined {
		spans = append(spans, S(Faint, "  (inlined)"))
	}
	if n.Signal {
		spans = append(spans, S(Warn, "  (signal)"))
	}
	if named {
		spans = append(spans, S(Plain, "  "), S(Strong, "["+d.ranks(n.Ranks)+"]"))
	}
	d.About(n.Ranks, spans...)
	d.Lines[len(d.Lines)-1].Frame = &n.Frame
}
