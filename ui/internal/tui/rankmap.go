package tui

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gdamore/tcell/v2"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// marks tell the states apart with or without colour.
var marks = [view.States]struct {
	letter string
	color  tcell.Color
}{
	view.Root: {"#", tcell.ColorRed}, view.Unread: {"?", tcell.ColorPurple}, view.Stopped: {"S", tcell.ColorMaroon},
	view.Outside: {"o", tcell.ColorGreen}, view.PointToPoint: {"p", tcell.ColorOlive}, view.InCollective: {"c", tcell.ColorBlue},
	view.Lifecycle: {"f", tcell.ColorTeal}, view.Exited: {".", tcell.ColorGray},
}

func (c canvas) stateStyle(s view.State) tcell.Style {
	style := tcell.StyleDefault.Bold(s == view.Root)
	if c.color {
		style = style.Foreground(marks[s].color)
	}
	return style
}

// mapPage shows a range of ranks by state, as many to a cell as it takes to fit.
type mapPage struct {
	// first and end bound the ranks of a page that is zoomed in; end is 0 otherwise.
	first, end int
	// cursor is a rank.
	cursor int
	// The layout of the last drawing.
	perCell, columns, rows, margin, cellWidth int
}

// infoRows are kept below the map for the legend and the selected ranks.
const infoRows = 7

func (p *mapPage) bounds(a *app) (first, end int) {
	end = a.shown().Len()
	if p.end > 0 {
		end = min(end, p.end)
	}
	return min(p.first, end), end
}

func (p *mapPage) layOut(c canvas, first, end int) {
	digits, room := len(strconv.Itoa(end)), max(1, c.h-infoRows)
	p.perCell, p.margin, p.cellWidth = 1, 0, digits+2 // with room for each rank's number
	p.columns = max(1, c.w/p.cellWidth)
	if p.columns*room < end-first {
		p.margin, p.cellWidth, p.columns = digits+1, 1, 1
		for p.columns*2 <= c.w-p.margin {
			p.columns *= 2
		}
		for p.perCell*p.columns*room < end-first {
			p.perCell *= 2
		}
	}
	p.rows = (end - first + p.perCell*p.columns - 1) / (p.perCell * p.columns)
}

func (p *mapPage) draw(a *app, c canvas) {
	j := a.shown()
	first, end := p.bounds(a)
	p.layOut(c, first, end)
	p.cursor = first + clamp(p.cursor-first, end-first)
	for cell, rank := 0, first; rank < end; cell, rank = cell+1, rank+p.perCell {
		x, y, next := cell%p.columns, cell/p.columns, min(end, rank+p.perCell)
		state := slices.Min(j.states[rank:next])
		label := marks[state].letter
		if p.margin == 0 {
			label = fmt.Sprintf("%*d%s", p.cellWidth-2, rank, label)
		} else if x == 0 {
			c.spans(0, y, text.S(text.Faint, fmt.Sprintf("%*d", p.margin-1, rank)))
		}
		moved := !snapshot.RankRange(rank, next).Intersect(j.moved).IsZero()
		c.put(p.margin+x*p.cellWidth, y, c.stateStyle(state).Underline(moved).Reverse(rank <= p.cursor && p.cursor < next), label)
	}
	below := c.rows(p.rows, c.h)
	below = below.rows(drawLegend(below, j.states[first:end]), c.h)
	ranks := p.selected(a)
	title := wording.Ranks(ranks)
	if p.perCell > 1 {
		title += fmt.Sprintf(" (%d to a cell)", p.perCell)
	}
	below.rule(text.S(text.Strong, title))
	d := screenDoc(c.w)
	if ranks.Len() == 1 {
		d.Ranks(j.Job, ranks)
	} else {
		d.Sites(j.Job, j.Sites(ranks))
	}
	for y, line := range d.Lines[:min(len(d.Lines), below.h)] {
		below.spans(0, y+1, line.Spans...)
	}
}

// drawLegend counts the ranks in each state, and returns the rows that it took.
func drawLegend(c canvas, states []view.State) int {
	var counts [view.States]int64
	for _, s := range states {
		counts[s]++
	}
	x, y := 0, 1
	for s, n := range counts {
		label := fmt.Sprintf(" %s: %s   ", view.State(s), wording.Number(n))
		if n == 0 {
			continue
		}
		if x > 0 && x+len(label) > c.w {
			x, y = 0, y+1
		}
		x = c.put(c.put(x, y, c.stateStyle(view.State(s)), marks[s].letter), y, tcell.StyleDefault, label)
	}
	return y + 1
}

func (p *mapPage) selected(a *app) snapshot.RankSet {
	first, end := p.bounds(a)
	perCell := max(1, p.perCell)
	start := first + (p.cursor-first)/perCell*perCell
	return snapshot.RankRange(start, min(end, start+perCell))
}

func (p *mapPage) key(a *app, k key) {
	first, end := p.bounds(a)
	switch ranks := p.selected(a); {
	case k == keyLeft:
		p.cursor -= p.perCell
	case k == keyRight:
		p.cursor += p.perCell
	case k == keyEnter && ranks.Len() > 1:
		states := a.shown().states[ranks.Min() : ranks.Max()+1]
		a.opened = append(a.opened, &mapPage{first: ranks.Min(), end: ranks.Max() + 1, cursor: ranks.Min() + slices.Index(states, slices.Min(states))})
	case k == keyEnter:
		a.openRank(a.shown().ID, ranks, nil)
	default:
		p.cursor = first + k.moved(p.cursor-first, end-first, p.columns*p.perCell, p.rows)
	}
	p.cursor = first + clamp(p.cursor-first, end-first)
}

func (p *mapPage) click(a *app, x, y int) {
	first, end := p.bounds(a)
	column := (x - p.margin) / max(1, p.cellWidth)
	switch rank := first + (y*p.columns+column)*p.perCell; {
	case x < p.margin || column >= p.columns || rank >= end:
	case p.selected(a).Contains(rank):
		p.key(a, keyEnter)
	default:
		p.cursor = rank
	}
}

// find goes to a rank by its number, or else by its state, call, line or host.
func (p *mapPage) find(a *app, pattern string, step int) bool {
	j := a.shown()
	first, end := p.bounds(a)
	if rank, err := strconv.Atoi(pattern); err == nil {
		p.cursor = first + clamp(rank-first, end-first)
		return p.cursor == rank
	}
	from := p.selected(a).Min()
	if step > 0 {
		from = p.selected(a).Max()
	}
	siteMatches := make([]bool, len(j.sites))
	for i, site := range j.sites {
		siteMatches[i] = mentions(site.What+" "+site.Line, pattern)
	}
	entries := j.Reader()
	at, found := search(from-first, end-first, step, func(i int) bool {
		return siteMatches[j.site[first+i]] || mentions(entries.Borrow(first+i).Host, pattern) || mentions(j.states[first+i].String(), pattern)
	})
	p.cursor = first + at
	return found
}

func (p *mapPage) hints() string {
	if p.perCell > 1 {
		return "Enter zoom in"
	}
	return "Enter open rank"
}
