package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// consolePage is the debugger's commands and answers, above the source at
// which the ranks stopped.
type consolePage struct {
	listPage
	log     []string
	styles  []text.Style
	history []string
	// answerAt is where in log the last command is.
	answerAt int
	at       snapshot.Frame
	// pending commands wait for the running one, which cancel interrupts.
	pending []string
	cancel  context.CancelFunc
	// moving is set while that one waits for ranks to stop.
	moving bool
}

func newConsolePage() *consolePage {
	p := &consolePage{}
	p.content = p.lines
	p.add(text.Faint, "Press : and type a command, such as `break FILE:LINE`, `continue`, `next`, `print EXPR` or `help`. It applies to all ranks until `focus 0-3` chooses some, and stops them if it needs to.")
	return p
}

func (p *consolePage) add(style text.Style, line string) {
	const mostLines = 5000
	if drop := mostLines / 5; len(p.log) == mostLines {
		p.log, p.styles, p.answerAt = p.log[drop:], p.styles[drop:], p.answerAt-drop
	}
	p.log, p.styles, p.job, p.cursor = append(p.log, line), append(p.styles, style), nil, snapshot.MaxRanks
}

func (p *consolePage) lines(_ *app, width int) rows {
	d := screenDoc(width)
	for i, line := range p.log {
		if text.Width(line) <= width {
			d.Add(text.S(p.styles[i], line))
		} else {
			rest := strings.TrimLeft(line, " ")
			d.Prose(p.styles[i], line[:len(line)-len(rest)], rest)
		}
	}
	for _, line := range p.pending {
		d.Add(text.S(text.Faint, "(pdbg) "+line))
	}
	if p.moving && len(p.pending) > 0 {
		d.Prose(text.Faint, "", "That waits until the ranks have stopped. `halt` stops them now.")
	}
	d.Add() // where the cursor rests
	return rowsOf(d.Lines)
}

func (p *consolePage) draw(a *app, c canvas) {
	// A long answer takes the source's room.
	if p.at.File != "" && c.h >= 12 && len(p.log)-p.answerAt < c.h-c.h*2/5-1 {
		a.drawSource(c.rows(0, c.h*2/5), p.at)
		c = c.rows(c.h*2/5, c.h)
		c.rule()
		c = c.rows(1, c.h)
	}
	p.hidesCursor = a.prompt != nil
	p.listPage.draw(a, c)
}

// open shows the page with its prompt.
func (p *consolePage) open(a *app) {
	a.switchTo(slices.IndexFunc(a.tabs, func(t tab) bool { return t.page == page(a.console) }))
	if a.prompt != nil && a.prompt.interrupt != nil { // it is open, and may hold half a command
		return
	}
	a.ask("(pdbg) ", "", func(line string) {
		if line == "" && len(p.history) > 0 {
			line = p.history[len(p.history)-1]
		} else if line != "" {
			p.history = append(p.history, line)
		}
		if line == "quit" || line == "q" {
			a.quit = true
			return
		}
		p.submit(a, line)
		p.open(a)
	})
	a.prompt.history = p.history
	if source, ok := a.debugger.(newsSource); ok {
		a.prompt.complete = func() { p.complete(a, source) }
	}
	a.prompt.interrupt = func() {
		a.quit = !p.moving
		if p.moving {
			if len(p.pending) > 0 {
				p.add(text.Warn, "Not run: "+strings.Join(p.pending, "; "))
			}
			p.pending = nil
			p.submit(a, "halt")
		}
	}
}

func (p *consolePage) focus(a *app, ranks snapshot.RankSet) {
	if ranks.IsZero() {
		a.say(text.Warn, "Select a line that is about some ranks first.")
		return
	}
	job := ""
	if len(a.model.jobs) > 1 {
		job = a.shown().ID + ":"
	}
	p.submit(a, "focus "+job+ranks.String())
	p.open(a)
}

// submit runs commands after those before them. Only halt and detach cut short
// the wait for ranks to stop, so that commands can be typed ahead.
func (p *consolePage) submit(a *app, script string) {
	commands := console.Split(script)
	if p.moving && len(commands) > 0 && (commands[0] == "halt" || commands[0] == "detach") {
		p.cancel()
		if commands[0] == "halt" { // what was typed ahead is for stopped ranks
			p.pending, commands = slices.Insert(p.pending, 0, "halt"), commands[1:]
		}
	}
	p.pending, p.job, p.cursor = append(p.pending, commands...), nil, snapshot.MaxRanks
	if p.cancel == nil {
		p.runNext(a)
	}
}

func (p *consolePage) runNext(a *app) {
	p.cancel, p.moving = nil, false
	if len(p.pending) == 0 {
		return
	}
	line := p.pending[0]
	ctx, cancel := context.WithCancel(a.ctx)
	p.pending, p.cancel, p.moving = p.pending[1:], cancel, console.Waits(line)
	p.answerAt = len(p.log)
	p.add(text.Strong, "(pdbg) "+line)
	run := func() func() {
		defer cancel()
		answer, at, err := a.debugger.Command(ctx, line)
		return func() {
			for _, line := range answer {
				if strings.HasSuffix(line, console.Outlier) {
					p.add(text.Bad, line)
				} else {
					p.add(text.Plain, line)
				}
			}
			if err != nil {
				p.add(text.Bad, err.Error())
			}
			if at.File != "" {
				p.at = at
			}
			if p.moving {
				a.outdated = time.Now()
			}
			p.runNext(a)
		}
	}
	if !console.Lends(line) || a.screen.Suspend() != nil {
		a.background(line, run)
		return
	}
	show := run()
	a.quit = a.screen.Resume() != nil
	show()
}

func (p *consolePage) key(a *app, k key) {
	if k == keyEnter {
		p.open(a)
		return
	}
	p.listPage.key(a, k)
}

func (p *consolePage) hints() string { return "Enter type a command" }
