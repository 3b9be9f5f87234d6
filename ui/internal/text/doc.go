// Package text lays out reports as lines of styled text, for a stream or for
// the terminal screens.
package text

import (
	"bufio"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/snapshot"
)

// Options tune a layout.
type Options struct {
	Verbose bool
	Width   int
	// Scrolls is set for a screen, which has room for any number of lines.
	Scrolls bool
}

// Style is the part that a piece of text plays.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Strong
	Faint
	Place
	Bad
	Warn
	Good
)

var ansi = [...]string{Strong: "1", Faint: "2", Place: "36", Bad: "1;31", Warn: "1;33", Good: "1;32"}

// VerdictStyle returns the style of a verdict.
func VerdictStyle(v snapshot.Verdict) Style {
	switch v {
	case snapshot.Running, snapshot.Finished:
		return Good
	case snapshot.Stalled:
		return Warn
	}
	return Bad
}

// Span is a piece of text that is safe to show. Only S makes one.
type Span struct {
	Style Style
	text  string
}

// S escapes text and gives it a style.
func S(style Style, text string) Span { return Span{style, safetext.Line(text)} }

func (s Span) String() string { return s.text }

// Line is one line of a report.
type Line struct {
	Spans []Span
	// Ranks are those that the line is about, if any.
	Ranks snapshot.RankSet
	// Job is the id of their job.
	Job string
	// Frame is the place in the program that the line is about, if any.
	Frame *snapshot.Frame
}

func (l Line) String() string {
	var b strings.Builder
	for _, s := range l.Spans {
		b.WriteString(s.text)
	}
	return b.String()
}

// Doc is a report under construction.
type Doc struct {
	Options
	Lines []Line
	// job is what About puts on lines.
	job string
}

// New starts a report.
func New(o Options) *Doc {
	if o.Width <= 0 {
		o.Width = 100
	}
	o.Width = max(o.Width, 40)
	return &Doc{Options: o}
}

// For says which job the lines from here on are about.
func (d *Doc) For(job string) { d.job = job }

// Add adds a line.
func (d *Doc) Add(spans ...Span) { d.Lines = append(d.Lines, Line{Spans: spans, Job: d.job}) }

// About adds a line that is about some ranks.
func (d *Doc) About(ranks snapshot.RankSet, spans ...Span) {
	d.Lines = append(d.Lines, Line{Spans: spans, Ranks: ranks, Job: d.job})
}

// Gap adds an empty line, unless there is one already.
func (d *Doc) Gap() {
	if n := len(d.Lines); n > 0 && len(d.Lines[n-1].Spans) > 0 {
		d.Add()
	}
}

// Prose adds text wrapped at the width, with first before its first line and
// as many spaces before the others.
func (d *Doc) Prose(style Style, first, text string) {
	lead, line := first, ""
	for word := range strings.SplitSeq(safetext.Line(text), " ") {
		if line != "" && Width(lead)+Width(line)+1+Width(word) > d.Width {
			d.Add(S(Plain, lead), S(style, line))
			lead, line = Spaces(Width(first)), ""
		}
		if line != "" {
			line += " "
		}
		line += word
	}
	d.Add(S(Plain, lead), S(style, line))
}

// limit returns how many of n things to show, given room for so many.
func (d *Doc) limit(n, room int) int {
	if d.Verbose || d.Scrolls || n <= room+1 { // the line that says "1 more" could have shown it
		return n
	}
	return room
}

// Print writes the report.
func (d *Doc) Print(w io.Writer, color bool) error {
	b := bufio.NewWriter(w)
	for _, line := range d.Lines {
		var out strings.Builder
		for _, s := range line.Spans {
			if color && s.Style != Plain && s.text != "" {
				out.WriteString("\x1b[" + ansi[s.Style] + "m" + s.text + "\x1b[0m")
			} else {
				out.WriteString(s.text)
			}
		}
		_, _ = b.WriteString(strings.TrimRight(out.String(), " ") + "\n") // Flush reports the error
	}
	return b.Flush()
}

// Width returns the number of columns that text takes up.
func Width(text string) int { return uniseg.StringWidth(text) }

// Spaces returns n spaces, none if n is negative.
func Spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Pad fills text up to a width, as it will be shown.
func Pad(text string, width int) string {
	text = safetext.Line(text)
	return text + Spaces(width-Width(text))
}
