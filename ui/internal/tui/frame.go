package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// The rows above the page; below it are a status line and the key hints.
const (
	titleRow = iota
	tabRow
	bodyRow
)

// draw draws the whole screen.
func (a *app) draw() {
	a.screen.Clear()
	a.screen.HideCursor()
	w, h := a.screen.Size()
	c := canvas{a.screen, a.color, 0, 0, w, h}
	hints := "q quit"
	if a.model != nil {
		a.drawTitle(c)
	}
	if a.ready() {
		x := 0
		for i := range a.tabs {
			x = c.put(x, tabRow, tcell.StyleDefault.Reverse(i == a.current), a.tabLabel(i))
		}
		a.page().draw(a, c.rows(bodyRow, h-bodyRow-2))
		hints = a.hints()
	}
	for len(hints) > w && strings.Contains(hints, "  ") { // a hint is shown whole or not at all
		hints = hints[:strings.LastIndex(hints, "  ")]
	}
	a.drawStatus(c.rows(h-2, 1))
	c.row(0, h-1, true, text.S(text.Plain, hints))
	a.screen.Show()
}

// tabLabel leaves out a space where all the labels would not fit otherwise.
func (a *app) tabLabel(i int) string {
	label, all := fmt.Sprintf(" %d %s ", i+1, a.tabs[i].name), 0
	for _, t := range a.tabs {
		all += len(" 1  " + t.name)
	}
	if width, _ := a.screen.Size(); all > width {
		return label[1:]
	}
	return label
}

func (a *app) hints() string {
	if a.prompt != nil && a.prompt.interrupt != nil {
		return "Enter run or repeat  Esc leave  Up history  PgUp scroll  Ctrl-C halt or quit"
	} else if a.prompt != nil {
		return "Enter accept  Esc cancel  Ctrl-U clear"
	}
	hints := "? help  q quit  " + a.page().hints()
	if len(a.opened) > 0 {
		hints += "  Esc back"
	}
	hints += "  Tab screens"
	if a.console != nil {
		hints += "  : debug"
	}
	return hints + "  / search"
}

func (a *app) drawTitle(c canvas) {
	s := a.model.snapshot
	verdict := text.S(text.VerdictStyle(s.Verdict), strings.ToUpper(string(s.Verdict)))
	if a.model.preliminary {
		verdict = text.S(text.Warn, "FIRST LOOK")
	} else if a.ready() && ((s.Verdict == snapshot.Running && a.shown().allStopped) || (s.Verdict == snapshot.Stalled && a.shown().debugged)) {
		verdict = text.S(text.Warn, "STOPPED")
	}
	x := c.spans(0, titleRow, verdict)
	if a.ready() {
		j := a.shown()
		x = c.spans(x, titleRow, text.S(text.Plain, "  "+j.headline))
		if n := len(a.model.jobs); n > 1 {
			x = c.spans(x, titleRow, text.S(text.Strong, fmt.Sprintf("  job %d of %d (J)", a.job%n+1, n)))
		}
	}
	when := "saved "
	if a.paused {
		when = "paused "
	} else if a.debugger != nil {
		when = "live "
	}
	if !s.Taken.IsZero() {
		when += s.Taken.Local().Format(time.TimeOnly)
	}
	c.spans(max(x+2, c.w-len(when)), titleRow, text.S(text.Faint, when))
}

func (a *app) drawStatus(c canvas) {
	if p := a.prompt; p != nil {
		label, typed := text.S(text.Strong, p.label), text.S(text.Plain, string(p.before))
		x := c.spans(min(0, c.w-1-text.Width(label.String()+typed.String())), 0, label, typed)
		a.screen.ShowCursor(c.x+x, c.y)
		a.drawProgress(c, c.spans(x, 0, text.S(text.Plain, string(p.after))))
		return
	}
	status := a.message
	if status.String() == "" && a.ready() && a.shown().compared {
		status = text.S(text.Faint, "Nothing moved since the last look.")
		if moved := a.shown().moved; !moved.IsZero() {
			status = text.S(text.Good, "Moved since the last look: "+wording.Ranks(moved))
		}
	}
	a.drawProgress(c, c.spans(0, 0, status))
}

// drawProgress shows the oldest work under way, right of column x.
func (a *app) drawProgress(c canvas, x int) {
	if len(a.tasks) > 0 {
		t := a.tasks[0]
		progress := text.S(text.Faint, fmt.Sprintf("%s (%.1f s)", t.label, time.Since(t.start).Seconds()))
		c.spans(max(x+2, c.w-text.Width(progress.String())), 0, progress)
	}
}
