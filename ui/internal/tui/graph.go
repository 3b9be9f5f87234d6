package tui

import (
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// The sides of a character cell that a line touches.
const (
	north = 1 << iota
	south
	west
	east
)

var lineRunes = [16]rune{
	0: ' ', north | south: tcell.RuneVLine, west | east: tcell.RuneHLine, south | east: tcell.RuneULCorner, north | east: tcell.RuneLLCorner,
	north | south | east: tcell.RuneLTee, south | west | east: tcell.RuneTTee, north | west | east: tcell.RuneBTee, north | south | west | east: tcell.RunePlus,
}

// wiring is the arrows of a graph, routed through lanes left of its boxes.
// Box i has row 2i, where arrows end, and row 2i+1, where its own begin.
type wiring struct {
	// cells holds rows of columns, from right to left.
	cells [][]wire
	width int
}

type wire struct {
	sides   int
	onCycle bool
}

func route(g view.Graph) wiring {
	w := wiring{cells: make([][]wire, 2*len(g.Boxes)), width: 1}
	for row := range w.cells {
		w.cells[row] = make([]wire, 2*len(g.Boxes)+1)
	}
	var laneEnds [][][2]int // the spans of rows that each lane is in use for
	for to := range g.Boxes {
		// The arrows into one box share a lane.
		arrows := slices.DeleteFunc(slices.Clone(g.Arrows), func(a view.Arrow) bool { return a.To != to })
		if len(arrows) == 0 {
			continue
		}
		span := [2]int{2 * to, 2 * to}
		for _, a := range arrows {
			span = [2]int{min(span[0], 2*a.From+1), max(span[1], 2*a.From+1)}
		}
		lane := slices.IndexFunc(laneEnds, func(used [][2]int) bool {
			return !slices.ContainsFunc(used, func(u [2]int) bool { return u[0] <= span[1] && span[0] <= u[1] })
		})
		if lane < 0 {
			lane, laneEnds = len(laneEnds), append(laneEnds, nil)
		}
		laneEnds[lane], w.width = append(laneEnds[lane], span), max(w.width, 2*lane+2)
		for _, a := range arrows {
			w.connect(2*a.From+1, 2*to, 2*lane+1, a.OnCycle)
		}
	}
	return w
}

// connect draws a line out along one row, down or up a column, and back along another.
func (w *wiring) connect(from, to, column int, onCycle bool) {
	mark := func(row, col, sides int) {
		cell := &w.cells[row][col]
		cell.sides, cell.onCycle = cell.sides|sides, cell.onCycle || onCycle
	}
	for _, row := range []int{from, to} {
		mark(row, column, east)
		for col := range column {
			mark(row, col, west|east)
		}
	}
	for row := min(from, to); row < max(from, to); row++ {
		mark(row, column, south)
		mark(row+1, column, north)
	}
}

func (w *wiring) spans(row int) []text.Span {
	var spans []text.Span
	for _, cell := range slices.Backward(w.cells[row][:w.width]) {
		style := text.Faint
		if cell.onCycle {
			style = text.Bad
		}
		spans = append(spans, text.S(style, string(lineRunes[cell.sides])))
	}
	last := spans[len(spans)-1]
	if row%2 == 0 && w.cells[row][0].sides != 0 {
		last = text.S(last.Style, ">")
	}
	return append(spans, last, text.S(text.Plain, " "))
}

func graphRows(a *app, width int) rows {
	d, j := screenDoc(width), a.shown()
	if len(j.graph.Arrows) == 0 {
		d.Add(text.S(text.Plain, "No rank is known to wait on another."))
		return rowsOf(d.Lines)
	}
	w := route(j.graph)
	d.For(j.ID)
	for i, box := range j.graph.Boxes {
		style := text.Strong
		if box.State == view.Root {
			style = text.Bad
		}
		d.About(box.Ranks, append(w.spans(2*i), text.S(style, wording.Ranks(box.Ranks)), text.S(text.Plain, "  "+box.What+"  "), text.S(text.Place, box.Line))...)
		d.Add(append(w.spans(2*i+1), awaited(j.graph, i)...)...)
	}
	return rowsOf(d.Lines)
}

// awaited says in words where a box's arrows lead.
func awaited(g view.Graph, box int) []text.Span {
	var all, anyOf snapshot.RankSet
	cycle := ""
	for _, arrow := range g.Arrows {
		if arrow.From != box {
			continue
		}
		if arrow.Any {
			anyOf = anyOf.Union(g.Boxes[arrow.To].Ranks)
		} else {
			all = all.Union(g.Boxes[arrow.To].Ranks)
		}
		if arrow.OnCycle {
			cycle = "  (cycle)"
		}
	}
	var parts []string
	if !all.IsZero() {
		parts = append(parts, wording.Ranks(all))
	}
	if !anyOf.IsZero() {
		parts = append(parts, "any of "+wording.Ranks(anyOf))
	}
	if parts == nil {
		return nil
	}
	return []text.Span{text.S(text.Faint, "  waiting on "+strings.Join(parts, " and ")), text.S(text.Bad, cycle)}
}
