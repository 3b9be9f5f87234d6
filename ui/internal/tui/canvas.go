package tui

import (
	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"

	"github.com/pdbg/pdbg/ui/internal/text"
)

// canvas is a rectangle of the screen. What does not fit in it is cut off.
type canvas struct {
	screen     tcell.Screen
	color      bool
	x, y, w, h int
}

// rows returns n rows of the canvas, from row y on.
func (c canvas) rows(y, n int) canvas {
	c.y, c.h = c.y+y, max(0, min(n, c.h-y))
	return c
}

// columns returns n columns of the canvas, from column x on.
func (c canvas) columns(x, n int) canvas {
	c.x, c.w = c.x+x, max(0, min(n, c.w-x))
	return c
}

var colors = map[text.Style]tcell.Color{text.Place: tcell.ColorTeal, text.Bad: tcell.ColorRed, text.Warn: tcell.ColorOlive, text.Good: tcell.ColorGreen}

func (c canvas) style(s text.Style) tcell.Style {
	style := tcell.StyleDefault.Bold(s == text.Strong || s == text.Bad || s == text.Warn).Dim(s == text.Faint)
	if color, ok := colors[s]; ok && c.color {
		style = style.Foreground(color)
	}
	return style
}

// put draws safe text and returns the column after it.
func (c canvas) put(x, y int, style tcell.Style, s string) int {
	for state := -1; s != "" && x < c.w; {
		var cluster string
		var width int
		cluster, s, width, state = uniseg.FirstGraphemeClusterInString(s, state)
		if x >= 0 && x+width <= c.w && y >= 0 && y < c.h && width > 0 {
			runes := []rune(cluster)
			c.screen.SetContent(c.x+x, c.y+y, runes[0], runes[1:], style)
		}
		x += width
	}
	return x
}

// spans draws styled text and returns the column after it.
func (c canvas) spans(x, y int, spans ...text.Span) int {
	for _, s := range spans {
		x = c.put(x, y, c.style(s.Style), s.String())
	}
	return x
}

// row draws a line from column x, as a bar across the canvas if it is selected.
func (c canvas) row(x, y int, selected bool, spans ...text.Span) {
	if !selected {
		c.spans(x, y, spans...)
		return
	}
	bar := tcell.StyleDefault.Reverse(true)
	c.put(0, y, bar, text.Spaces(c.w))
	for _, s := range spans {
		x = c.put(x, y, bar.Bold(s.Style == text.Strong), s.String())
	}
}

// rule draws a line along the top of the canvas, with a title on it.
func (c canvas) rule(title ...text.Span) {
	for x := range c.w {
		c.put(x, 0, c.style(text.Faint), string(tcell.RuneHLine))
	}
	if len(title) > 0 {
		c.put(c.spans(c.put(2, 0, tcell.StyleDefault, " "), 0, title...), 0, tcell.StyleDefault, " ")
	}
}

// prose draws wrapped text.
func (c canvas) prose(style text.Style, words string) {
	d := text.New(text.Options{Width: c.w})
	d.Prose(style, "", words)
	for y, line := range d.Lines {
		c.spans(0, y, line.Spans...)
	}
}

// scrolled returns the first row to show, moved as little as keeps the cursor in view.
func scrolled(top, cursor, height int) int { return max(0, min(top, cursor), cursor-height+1) }
