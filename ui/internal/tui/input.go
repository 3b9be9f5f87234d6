package tui

import (
	"os"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/pdbg/pdbg/ui/internal/text"
)

// key is a character, or one of the named keys.
type key rune

// The named keys, each of which also stands for its vi equivalent.
const (
	keyUp key = -1 - iota
	keyDown
	keyLeft
	keyRight
	keyPageUp
	keyPageDown
	keyHome
	keyEnd
	keyEnter
	keyBack
	keyNextTab
	keyPreviousTab
)

var (
	namedKeys = map[tcell.Key]key{
		tcell.KeyUp: keyUp, tcell.KeyDown: keyDown, tcell.KeyLeft: keyLeft, tcell.KeyRight: keyRight,
		tcell.KeyPgUp: keyPageUp, tcell.KeyPgDn: keyPageDown, tcell.KeyCtrlB: keyPageUp, tcell.KeyCtrlF: keyPageDown,
		tcell.KeyCtrlU: keyPageUp, tcell.KeyCtrlD: keyPageDown, tcell.KeyHome: keyHome, tcell.KeyEnd: keyEnd,
		tcell.KeyEnter: keyEnter, tcell.KeyEscape: keyBack, tcell.KeyBackspace: keyBack, tcell.KeyBackspace2: keyBack,
		tcell.KeyTab: keyNextTab, tcell.KeyBacktab: keyPreviousTab,
	}
	viKeys = map[rune]key{'k': keyUp, 'j': keyDown, 'h': keyLeft, 'l': keyRight, 'g': keyHome, 'G': keyEnd, ' ': keyPageDown}
)

// moved returns where a key takes a cursor among n places, with so many on
// each row and so many rows in view.
func (k key) moved(at, n, columns, rows int) int {
	switch k {
	case keyUp:
		at -= columns
	case keyDown:
		at += columns
	case keyPageUp:
		at -= columns * max(rows-1, 1)
	case keyPageDown:
		at += columns * max(rows-1, 1)
	case keyHome:
		at = 0
	case keyEnd:
		at = n
	}
	return clamp(at, n)
}

// clamp keeps an index below n, and not below 0.
func clamp(i, n int) int { return max(0, min(i, n-1)) }

func (a *app) handle(event tcell.Event) {
	switch e := event.(type) {
	case *tcell.EventResize:
		a.screen.Sync()
	case *tcell.EventMouse:
		a.mouse(e)
	case *tcell.EventKey:
		a.message = text.Span{}
		switch {
		case a.prompt != nil:
			a.prompt.key(a, e)
		case e.Key() == tcell.KeyCtrlC:
			a.quit = true
		case e.Key() == tcell.KeyCtrlL:
			a.screen.Sync()
		case e.Key() != tcell.KeyRune:
			a.key(namedKeys[e.Key()])
		case viKeys[e.Rune()] != 0:
			a.key(viKeys[e.Rune()])
		default:
			a.key(key(e.Rune()))
		}
	}
}

func (a *app) key(k key) {
	switch {
	case k == 'q':
		a.quit = true
	case !a.ready():
	case k == '?':
		a.opened = append(a.opened, &listPage{content: helpRows})
	case k == keyBack && len(a.opened) > 0:
		a.opened = a.opened[:len(a.opened)-1]
	case k == keyNextTab:
		a.switchTo(a.current + 1)
	case k == keyPreviousTab:
		a.switchTo(a.current - 1)
	case k >= '1' && int(k-'1') < len(a.tabs):
		a.switchTo(int(k - '1'))
	case k == 'J':
		a.job, a.opened = a.job+1, nil
	case k == '/':
		a.ask("Search: ", "", func(pattern string) { a.pattern = pattern; a.find(1) })
	case k == 'n':
		a.find(1)
	case k == 'N':
		a.find(-1)
	case k == 'w':
		a.ask("Save the snapshot as: ", "pdbg.json", a.save)
	case k == 'm':
		a.ask("Sources are in (FOLDER or OLD=NEW): ", "", a.sources.remap)
	case (k == 'r' || k == 'p' || k == ':' || k == 'F') && a.debugger == nil:
		a.say(text.Warn, "This is a saved snapshot; `pdbg attach` shows a live job.")
	case k == 'r' && !a.nextLook.IsZero():
		a.look()
	case k == ':':
		a.console.open(a)
	case k == 'F':
		a.console.focus(a, a.page().selected(a))
	case k == 'p':
		a.paused = !a.paused
	default:
		a.page().key(a, k)
	}
}

func (a *app) mouse(e *tcell.EventMouse) {
	x, y := e.Position()
	wasPressed := a.pressed
	a.pressed = e.Buttons()&tcell.Button1 != 0
	switch {
	case !a.ready() || (a.prompt != nil && a.prompt.interrupt == nil):
	case e.Buttons()&tcell.WheelUp != 0:
		a.page().key(a, keyUp)
	case e.Buttons()&tcell.WheelDown != 0:
		a.page().key(a, keyDown)
	case !a.pressed || wasPressed:
	case y == tabRow:
		for i := range a.tabs {
			x -= len(a.tabLabel(i))
			if x < 0 {
				a.prompt = nil
				a.switchTo(i)
				break
			}
		}
	case y >= bodyRow && a.prompt == nil:
		a.page().click(a, x, y-bodyRow)
	}
}

func (a *app) find(step int) {
	if a.pattern != "" && !a.page().find(a, strings.ToLower(a.pattern), step) {
		a.say(text.Warn, "Nothing here matches %s", a.pattern)
	}
}

// search returns the first of n places after from, going round, that matches.
func search(from, n, step int, matches func(i int) bool) (int, bool) {
	for i := 1; i <= n; i++ {
		if place := ((from+i*step)%n + n) % n; matches(place) {
			return place, true
		}
	}
	return from, false
}

// mentions reports whether text holds a pattern, which is in lower case.
func mentions(text, pattern string) bool { return strings.Contains(strings.ToLower(text), pattern) }

func (a *app) save(path string) {
	s := a.model.snapshot
	write := func() {
		a.background("saving "+path, func() func() {
			if err := s.WithoutData().Save(path); err != nil {
				return func() { a.say(text.Bad, "%v", err) }
			}
			return func() { a.say(text.Good, "Saved %s", path) }
		})
	}
	if _, err := os.Lstat(path); err == nil {
		a.ask(path+" exists. Replace it? (y/n) ", "", func(answer string) {
			if strings.HasPrefix(answer, "y") {
				write()
			}
		})
	} else if path != "" {
		write()
	}
}
