package html

import (
	"fmt"
	"math"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/ui/internal/view"
)

const (
	mostBoxes           = 16
	boxWidth, boxHeight = 180, 62
	// margin leaves room for the arrow from a box to itself.
	margin = 44
)

// drawing is the wait-for graph, with its boxes on an ellipse so that a cycle
// reads clockwise and no arrow passes behind a box.
type drawing struct {
	Width, Height int
	Boxes         []drawnBox
	Arrows        []drawnArrow
}

type drawnBox struct {
	// X and Y are the centre.
	X, Y              int
	State             int
	Ranks, What, Line string
	// Title is the text in full, and Filter the ranks.
	Title, Filter string
}

type drawnArrow struct {
	view.Arrow
	Path string
}

func draw(g view.Graph) drawing {
	n := float64(len(g.Boxes))
	rx, ry, start := max(210, 36*n), max(90, 27*n), -math.Pi/2
	switch len(g.Boxes) {
	case 1:
		rx, ry = 0, 0
	case 2:
		ry, start = 0, math.Pi
	}
	d := drawing{Width: int(2*rx) + boxWidth + 2*margin}
	cx, cy := float64(d.Width)/2, ry+boxHeight/2+margin
	for i, b := range g.Boxes {
		sin, cos := math.Sincos(start + 2*math.Pi*float64(i)/n)
		box := drawnBox{
			X: int(cx + rx*cos), Y: int(cy + ry*sin), State: int(b.State),
			Ranks: clip(wording.Ranks(b.Ranks)), What: clip(b.What), Line: clip(b.Line),
			Title: wording.Ranks(b.Ranks) + ": " + b.What + " " + b.Line, Filter: b.Ranks.String(),
		}
		d.Boxes, d.Height = append(d.Boxes, box), max(d.Height, box.Y+boxHeight/2+margin/2)
	}
	for _, a := range g.Arrows {
		d.Arrows = append(d.Arrows, drawnArrow{a, arrowPath(d.Boxes[a.From], d.Boxes[a.To])})
	}
	return d
}

// clip cuts text to what fits in a box.
func clip(text string) string {
	const room = 23
	if runes := []rune(safetext.Line(text)); len(runes) > room {
		return string(runes[:room-1]) + "…"
	}
	return text
}

// arrowPath returns a curve between the edges of two boxes. It bends to the
// left, so that two ranks that wait on each other get separate arrows.
func arrowPath(from, to drawnBox) string {
	if from.X == to.X && from.Y == to.Y {
		return fmt.Sprintf("M%d %d c-15 -45 75 -45 60 -4", from.X-30, from.Y-boxHeight/2)
	}
	dx, dy := float64(to.X-from.X), float64(to.Y-from.Y)
	bend := 28 / math.Hypot(dx, dy)
	mx, my := float64(from.X)+dx/2+dy*bend, float64(from.Y)+dy/2-dx*bend
	edge := func(b drawnBox) (x, y float64) {
		ux, uy := mx-float64(b.X), my-float64(b.Y)
		t := min((boxWidth/2+4)/math.Abs(ux), (boxHeight/2+4)/math.Abs(uy))
		return float64(b.X) + ux*t, float64(b.Y) + uy*t
	}
	x1, y1 := edge(from)
	x2, y2 := edge(to)
	return fmt.Sprintf("M%.0f %.0f Q%.0f %.0f %.0f %.0f", x1, y1, mx, my, x2, y2)
}
