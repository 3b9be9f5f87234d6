package tui

import (
	"context"
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// The first profile on the screen comes soon, and each is then longer, and so surer.
const firstPeriod, longestPeriod = time.Second, 8 * time.Second

// profiler is a Debugger whose job can be sampled.
type profiler interface {
	Profile(ctx context.Context, period time.Duration, enough <-chan struct{}) (*snapshot.Snapshot, error)
}

// timePage shows a profile. A live job is sampled for as long as it is on show.
type timePage struct {
	listPage
	// period is that of the last profile, or 0 while the page is not on show.
	period time.Duration
	// leave ends the sampling.
	leave context.CancelFunc
	left  <-chan struct{}
}

func newTimePage() *timePage { return &timePage{listPage: listPage{content: timeRows}} }

// follow starts and ends the sampling as the page comes and goes.
func (p *timePage) follow(a *app) {
	_, canSample := a.debugger.(profiler)
	switch onShow := canSample && a.tabs[a.current].page == page(p); {
	case onShow && p.leave == nil:
		ctx, leave := context.WithCancel(a.ctx)
		p.leave, p.left, a.outdated = leave, ctx.Done(), time.Now().Add(-refreshAfter)
	case !onShow && p.leave != nil:
		p.leave()
		p.leave, p.period = nil, 0
	}
}

// nextLook returns the way to look at the job while the page is on show, and otherwise nil.
func (p *timePage) nextLook(a *app) func() (*snapshot.Snapshot, error) {
	if p.leave == nil {
		return nil
	}
	p.period = min(max(2*p.period, firstPeriod), longestPeriod)
	period, left := p.period, p.left
	return func() (*snapshot.Snapshot, error) { return a.debugger.(profiler).Profile(a.ctx, period, left) }
}

func timeRows(a *app, width int) rows {
	const mostLanes, labelWidth = 64, 16
	d, j := screenDoc(width), a.shown()
	if j.Profile == nil {
		why := "The job is being sampled."
		if verdict := a.model.snapshot.Verdict; verdict != snapshot.Running && verdict != snapshot.Stalled {
			why = "Only a job that runs is sampled."
		}
		d.Add(text.S(text.Faint, why))
		return rowsOf(d.Lines)
	}
	d.Shares(j.Job)
	d.Gap()
	d.Add(text.S(text.Strong, "Busy over time"), text.S(text.Faint, "  from _ (waiting) to @ (not waiting), for "+wording.Duration(time.Duration(j.Profile.Millis)*time.Millisecond)))
	for _, lane := range j.Timeline(mostLanes, j.Stretches(width-labelWidth-2)) {
		levels := make([]float64, len(lane.Cells))
		for i, cell := range lane.Cells {
			total := 0
			for _, count := range cell {
				total += count
			}
			levels[i] = 1 - float64(cell[slices.Index(snapshot.Activities[:], snapshot.Waiting)])/float64(max(total, 1))
			if total == 0 && i > 0 {
				levels[i] = levels[i-1]
			}
		}
		d.About(lane.Ranks, text.S(text.Plain, text.Pad("  "+wording.Ranks(lane.Ranks), labelWidth)+" "), text.S(text.Place, wording.Plot(levels, len(levels))))
	}
	shares := d.Lines
	d.Lines = nil
	d.Diagnosis(a.model.snapshot, a.model.views)
	d.Gap()
	return rowsOf(append(d.Lines, shares...))
}
