// Package tui is the interactive terminal interface. One goroutine owns all its
// state; whatever may take time runs in another and hands back a closure.
package tui

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
	"github.com/pdbg/pdbg/ui/internal/view"
)

const (
	// refreshEvery is the least pause between two looks at a live job.
	refreshEvery = 2 * time.Second
	// refreshAfter is the pause between a command that moves ranks and the next
	// look. A look at once would delay a second command that follows quickly.
	refreshAfter = 400 * time.Millisecond
)

// Debugger is that of package ui.
type Debugger interface {
	Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error)
	ReadMemory(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error)
	Command(ctx context.Context, line string) (answer []string, at snapshot.Frame, err error)
}

// Options are those of package ui.
type Options struct {
	Color     bool
	SourceMap []string
	Command   string
}

// page is one screenful. It keeps its cursor and takes its contents from the
// app's model whenever it is drawn.
type page interface {
	draw(a *app, c canvas)
	// key handles a key that is not a global one.
	key(a *app, k key)
	click(a *app, x, y int)
	// find moves to the next match, backwards if step is -1.
	find(a *app, pattern string, step int) bool
	// selected returns the ranks under the cursor.
	selected(a *app) snapshot.RankSet
	hints() string
}

type tab struct {
	name string
	page page
}

// task is work under way in the background.
type task struct {
	label string
	start time.Time
}

type app struct {
	ctx      context.Context
	screen   tcell.Screen
	color    bool
	debugger Debugger // nil for a saved snapshot
	results  chan func()
	tasks    []*task
	quit     bool

	model *model // nil until the first look
	job   int
	// nextLook is when to look again; zero while a look is under way.
	nextLook time.Time
	// outdated is when a command moved ranks, if no look has begun since.
	outdated time.Time
	paused   bool

	tabs    []tab
	current int
	// opened are the pages that Esc goes back through.
	opened  []page
	console *consolePage // nil for a saved snapshot
	time    *timePage
	sources *sources
	prompt  *prompt
	pattern string
	message text.Span
	// pressed is set while the mouse button is down.
	pressed bool
}

// Run shows a snapshot, or a live job if there is a debugger.
func Run(ctx context.Context, s *snapshot.Snapshot, d Debugger, o Options) error {
	screen, err := newScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("cannot use the terminal: %w; check TERM, or use `pdbg dump` or `pdbg report` for plain text", err)
	}
	defer screen.Fini()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	screen.EnableMouse(tcell.MouseButtonEvents)
	a := newApp(ctx, screen, d, o)
	if d != nil {
		a.look()
		if source, ok := d.(newsSource); ok {
			go a.console.followNews(a, source)
		}
		if o.Command != "" {
			a.console.submit(a, o.Command)
			a.console.open(a)
		}
	} else {
		if view.IsProfile(s) {
			a.tabs = append(a.tabs, tab{"Time", a.time})
		}
		a.background("arranging the snapshot", func() func() {
			m := newModel(s, nil)
			return func() { a.model = m }
		})
	}
	a.loop()
	return nil
}

// newScreen leaves out the pauses that a terminal such as the VT100 asks for
// after each control sequence, which would make one screenful take seconds.
func newScreen() (tcell.Screen, error) {
	found, err := tcell.LookupTerminfo(os.Getenv("TERM"))
	if err != nil {
		return nil, err
	}
	unpadded := *found
	unpadded.PadChar = ""
	return tcell.NewTerminfoScreenFromTtyTerminfo(nil, &unpadded)
}

func newApp(ctx context.Context, screen tcell.Screen, d Debugger, o Options) *app {
	a := &app{
		ctx: ctx, screen: screen, color: o.Color, debugger: d, results: make(chan func()), sources: newSources(o.SourceMap), time: newTimePage(),
		tabs: []tab{
			{"Diagnosis", &listPage{content: diagnosisRows, showsSource: true}},
			{"Ranks", &mapPage{}},
			{"Queues", &queuePage{}},
			{"Stacks", newStackPage()},
			{"Graph", &listPage{content: graphRows}},
			{"Comms", &listPage{content: commRows}},
			{"Memory", &listPage{content: memoryRows}},
		},
	}
	if d != nil {
		a.console = newConsolePage()
		a.tabs = append(a.tabs, tab{"Debug", a.console})
	}
	if _, canSample := d.(profiler); canSample {
		a.tabs = append(a.tabs, tab{"Time", a.time})
	}
	return a
}

func (a *app) loop() {
	events := make(chan tcell.Event, 64)
	go a.screen.ChannelEvents(events, a.ctx.Done())
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for changed := true; !a.quit; {
		if changed && len(events) == 0 {
			a.draw()
		}
		changed = true
		select {
		case <-a.ctx.Done():
			return
		case apply := <-a.results:
			apply()
		case event, open := <-events:
			if _, lost := event.(*tcell.EventError); lost || !open {
				return
			}
			a.handle(event)
			a.time.follow(a)
		case now := <-tick.C:
			due := now.After(a.nextLook) || (!a.outdated.IsZero() && now.Sub(a.outdated) > refreshAfter)
			if due && !a.paused && !a.nextLook.IsZero() {
				a.look()
			}
			changed = len(a.tasks) > 0
		}
	}
}

// background runs work without holding up the keyboard, and then runs the
// function that work returns.
func (a *app) background(label string, work func() func()) {
	t := &task{label, time.Now()}
	a.tasks = append(a.tasks, t)
	go func() {
		apply := work()
		select {
		case <-a.ctx.Done():
		case a.results <- func() {
			a.tasks = slices.DeleteFunc(a.tasks, func(other *task) bool { return other == t })
			apply()
		}:
		}
	}()
}

// look refreshes the model from the live job.
func (a *app) look() {
	before, start := a.model, time.Now()
	a.nextLook, a.outdated = time.Time{}, time.Time{}
	label, take, sampling := "sampling the job", a.time.nextLook(a), true
	if take == nil {
		label, take, sampling = "looking at the job", func() (*snapshot.Snapshot, error) { return a.debugger.Diagnose(a.ctx, before == nil) }, false
	}
	a.background(label, func() func() {
		s, err := take()
		var m *model
		if err == nil {
			m = newModel(s, before)
		}
		return func() {
			// Looks hold the job up a little, so slow ones come less often.
			a.nextLook = time.Now().Add(max(refreshEvery, 2*time.Since(start)))
			if err != nil {
				a.say(text.Bad, "%v", err)
				return
			}
			if sampling && view.IsProfile(s) { // a profile keeps its own cost down
				a.nextLook = time.Now()
			}
			// The first screen shows a single look, and the verdict follows.
			a.model, m.preliminary = m, before == nil
			if before == nil {
				a.look()
			}
		}
	})
}

func (a *app) say(style text.Style, format string, args ...any) {
	a.message = text.S(style, fmt.Sprintf(format, args...))
}

// page returns the page on show.
func (a *app) page() page {
	if n := len(a.opened); n > 0 {
		return a.opened[n-1]
	}
	return a.tabs[a.current].page
}

// ready reports whether there is a job to show.
func (a *app) ready() bool { return a.model != nil && len(a.model.jobs) > 0 }

// shown returns the job on show.
func (a *app) shown() *jobModel { return a.model.jobs[a.job%len(a.model.jobs)] }

func (a *app) switchTo(i int) { a.current, a.opened = (i+len(a.tabs))%len(a.tabs), nil }

// openRank shows the first of some ranks of a job, at a frame if one is given.
func (a *app) openRank(job string, ranks snapshot.RankSet, frame *snapshot.Frame) {
	if i := slices.IndexFunc(a.model.jobs, func(j *jobModel) bool { return j.ID == job }); i >= 0 {
		a.job = i
	}
	ranks = ranks.Intersect(a.shown().All())
	if a.shown().All().Contains(ranks.Min()) {
		a.opened = append(a.opened, newRankPage(a, ranks, frame))
	}
}
