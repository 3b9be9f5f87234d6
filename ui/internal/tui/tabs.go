package tui

import (
	"fmt"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// screenDoc starts lines for a screen, which scrolls and so leaves nothing out.
func screenDoc(width int) *text.Doc { return text.New(text.Options{Width: width, Scrolls: true}) }

func diagnosisRows(a *app, width int) rows {
	d, j := screenDoc(width), a.shown()
	d.Diagnosis(a.model.snapshot, a.model.views)
	if len(j.Findings) == 0 {
		d.Gap()
		d.Sites(j.Job, j.sites)
	}
	d.Gaps(j.Job)
	return rowsOf(d.Lines)
}

func commRows(a *app, width int) rows {
	d := screenDoc(width)
	d.Add(text.S(text.Strong, "The communicators that calls and queues name"))
	d.Comms(a.shown().Job)
	return rowsOf(d.Lines)
}

// stackPage is the merged stack tree.
type stackPage struct {
	listPage
	whole bool
}

func newStackPage() *stackPage {
	p := &stackPage{}
	p.listPage = listPage{showsSource: true, content: func(a *app, width int) rows {
		d, j := screenDoc(width), a.shown()
		tree := j.own
		if p.whole {
			tree = j.whole
		}
		if len(tree) > 0 {
			d.Stacks(j.Job, tree)
		} else {
			d.Add(text.S(text.Warn, "No stack was read."))
		}
		return rowsOf(d.Lines)
	}}
	return p
}

func (p *stackPage) key(a *app, k key) {
	if k == 'a' {
		p.whole, p.job = !p.whole, nil
	}
	p.listPage.key(a, k)
}

func (p *stackPage) hints() string { return "Enter open rank  a all frames" }

// memoryRows lists the ranks that hold the most first, each with its history.
func memoryRows(a *app, width int) rows {
	const heading = "  rank    resident  peak virtual       limit  resident over time"
	j := a.shown()
	if len(j.mostMemory) == 0 {
		return rowsOf([]text.Line{{Spans: []text.Span{text.S(text.Warn, "No memory use was recorded.")}}})
	}
	var most uint64
	for _, m := range j.At(j.mostMemory[0]).Memory {
		most = max(most, m.RSS)
	}
	return rows{len(j.mostMemory) + 1, func(i int) text.Line {
		if i == 0 {
			return text.Line{Spans: []text.Span{text.S(text.Strong, heading)}}
		}
		rank := j.mostMemory[i-1]
		history := j.At(rank).Memory
		last, limit := history[len(history)-1], "none"
		if last.Limit > 0 {
			limit = wording.Memory(last.Limit)
		}
		figures := fmt.Sprintf("%6d  %10s  %12s  %10s  ", rank, wording.Memory(last.RSS), wording.Memory(last.Peak), limit)
		levels := make([]float64, len(history))
		for k, m := range history {
			levels[k] = float64(m.RSS) / float64(max(most, 1))
		}
		return text.Line{Job: j.ID, Ranks: snapshot.NewRankSet(rank), Spans: []text.Span{
			text.S(text.Plain, figures), text.S(text.Place, wording.Plot(levels, width-len(figures))),
		}}
	}}
}

const help = `Anywhere
  1-9, Tab, Shift-Tab    change screen (or click its name)
  arrows, h j k l        move; PgUp, PgDn, g and G go further; the wheel too
  Enter, second click    open the rank: its messages, stack and source
  Esc                    go back
  /  n  N                search this screen; next and previous match
  r  p                   look at a live job again now; pause the looks
  :                      type debugger commands: break, step, print, help
  F                      the same, with the selected ranks as the focus
  w                      save the snapshot (.json or .json.zst)
  m                      say where the source files are
  J                      next job, if there are several
  q, Ctrl-C              quit; breakpoints are removed and the job goes on

Ranks     A cell may stand for many ranks and shows the one that matters most.
          Enter zooms in, Esc out. Ranks that moved are underlined.
Queues    f filters, like: ranks=0-3 peer=2 tag=7 comm=world
          Enter jumps to the other end of a message; o opens its rank.
Stacks    a shows the frames and threads of the libraries too.
Time      Samples a live job while it is on show, and says who holds it up.
One rank  [ and ] go to the previous and next rank; a shows all frames.`

func helpRows(_ *app, width int) rows {
	d := screenDoc(width)
	for line := range strings.SplitSeq(help, "\n") {
		d.Add(text.S(text.Plain, line))
	}
	return rowsOf(d.Lines)
}
