package tui

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// rows are the lines of a list, made as they come into view.
type rows struct {
	n  int
	at func(i int) text.Line
}

func rowsOf(lines []text.Line) rows {
	return rows{len(lines), func(i int) text.Line { return lines[i] }}
}

// listPage is a scrolling list. Enter opens the ranks that a line is about.
type listPage struct {
	content func(a *app, width int) rows
	// showsSource is set if the lower part shows the selected line's source.
	showsSource bool
	hidesCursor bool

	// rows are those of job at the given width.
	rows  rows
	job   *jobModel
	width int

	cursor, top, left, height int
}

func (p *listPage) load(a *app) {
	if width, _ := a.screen.Size(); p.job != a.shown() || p.width != width {
		p.rows, p.job, p.width = p.content(a, width), a.shown(), width
	}
	p.cursor = clamp(p.cursor, p.rows.n)
}

// subject returns the selected line or, for a continuation line, the line that it continues.
func (p *listPage) subject(a *app) text.Line {
	p.load(a)
	for i := p.cursor; i >= 0 && i < p.rows.n; i-- {
		if line := p.rows.at(i); !line.Ranks.IsZero() || len(line.Spans) == 0 {
			return line
		}
	}
	return text.Line{}
}

// nearest returns the subject or, under a heading, the first line that has ranks.
func (p *listPage) nearest(a *app) text.Line {
	const lookAhead = 8
	line := p.subject(a)
	for i := p.cursor; line.Ranks.IsZero() && i < min(p.rows.n, p.cursor+lookAhead); i++ {
		line = p.rows.at(i)
	}
	return line
}

func (p *listPage) draw(a *app, c canvas) {
	const leastSource = 6
	p.load(a)
	p.height = c.h
	if p.showsSource && c.h >= 2*leastSource {
		p.height = min(p.rows.n, c.h-max(leastSource, c.h*2/5))
		a.drawSource(c.rows(p.height, c.h), a.frameOf(p.nearest(a)))
	}
	p.top = min(scrolled(p.top, p.cursor, p.height), max(0, p.rows.n-p.height))
	for y := range min(p.height, p.rows.n-p.top) {
		c.row(-p.left, y, p.top+y == p.cursor && !p.hidesCursor, p.rows.at(p.top+y).Spans...)
	}
	if p.top+p.height < p.rows.n {
		c.spans(c.w-len(" more"), p.height-1, text.S(text.Warn, " more"))
	}
}

// frameOf returns the place in the program that a line is about.
func (a *app) frameOf(line text.Line) snapshot.Frame {
	if line.Frame != nil {
		return *line.Frame
	}
	if i := slices.IndexFunc(a.model.jobs, func(j *jobModel) bool { return j.ID == line.Job }); i >= 0 {
		return a.model.jobs[i].Source(line.Ranks.Min())
	}
	return snapshot.Frame{}
}

func (p *listPage) key(a *app, k key) {
	const sideStep = 16
	p.load(a)
	switch k {
	case keyEnter:
		line := p.nearest(a)
		a.openRank(line.Job, line.Ranks, line.Frame)
	case keyLeft:
		p.left = max(0, p.left-sideStep)
	case keyRight:
		p.left += sideStep
	default:
		p.cursor = k.moved(p.cursor, p.rows.n, 1, p.height)
	}
}

// pick selects the line at a row, and reports whether it was selected already.
func (p *listPage) pick(y int) (again bool) {
	if y >= p.height || p.top+y >= p.rows.n {
		return false
	}
	again, p.cursor = p.cursor == p.top+y, p.top+y
	return again
}

func (p *listPage) click(a *app, _, y int) {
	if p.pick(y) {
		a.page().key(a, keyEnter)
	}
}

func (p *listPage) find(a *app, pattern string, step int) (found bool) {
	p.load(a)
	p.cursor, found = search(p.cursor, p.rows.n, step, func(i int) bool { return mentions(p.rows.at(i).String(), pattern) })
	return found
}

func (p *listPage) selected(a *app) snapshot.RankSet { return p.nearest(a).Ranks }

func (p *listPage) hints() string { return "Enter open rank" }
