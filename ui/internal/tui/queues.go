package tui

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// queuePage shows the three queues of all ranks side by side.
type queuePage struct {
	filter filter
	// listing has the entries of job that pass the filter.
	job *jobModel
	listing

	column        int
	cursor, top   [3]int
	height, width int
	// preview is the first bytes of the peeked entry's buffer.
	peeked  *snapshot.Op
	preview []string
}

// detailRows are kept below the lists for the selected entry.
const detailRows = 6

func (p *queuePage) load(a *app) {
	if p.job == a.shown() {
		return
	}
	first := p.job == nil
	p.job = a.shown()
	if p.listing = p.job.entries; p.filter.text != "" {
		p.listing = list(p.job.Job, &p.filter)
	}
	for list := range p.lists {
		p.cursor[list] = clamp(p.cursor[list], len(p.lists[list]))
	}
	if first && len(p.lists[p.column]) == 0 {
		p.column = max(0, slices.IndexFunc(p.lists[:], func(list []entry) bool { return len(list) > 0 }))
	}
}

func (p *queuePage) current() (entry, bool) {
	if list := p.lists[p.column]; len(list) > 0 {
		return list[p.cursor[p.column]], true
	}
	return entry{}, false
}

// choose moves to an entry, and reports whether the filter lets it through.
func (p *queuePage) choose(e entry) bool {
	i := slices.Index(p.lists[e.list], e)
	if i < 0 {
		i = slices.IndexFunc(p.lists[e.list], e.is)
	}
	if i >= 0 {
		p.column, p.cursor[e.list] = e.list, i
	}
	return i >= 0
}

func (p *queuePage) draw(a *app, c canvas) {
	p.load(a)
	p.height, p.width = max(1, c.h-detailRows-1), max(1, c.w/3)
	for list, entries := range p.lists {
		column := c.columns(list*p.width, p.width-1).rows(0, p.height+1)
		known := 0
		for _, e := range entries {
			if e.op != nil {
				known++
			}
		}
		count := wording.Number(int64(known))
		if known < len(entries) || p.firstLeftOut > 0 {
			count += " or more"
		}
		column.rule(text.S(text.Strong, string(listNames[list])), text.S(text.Plain, ": "+count))
		if len(entries) == 0 && p.firstLeftOut == 0 {
			column.row(0, 1, list == p.column, text.S(text.Faint, "none"))
		}
		p.top[list] = scrolled(p.top[list], p.cursor[list], p.height)
		for y, e := range entries[p.top[list]:min(len(entries), p.top[list]+p.height)] {
			style := text.Plain
			if e.op == nil {
				style = text.Warn
			} else if p.job.Roots.Contains(e.rank) {
				style = text.Bad
			}
			column.row(0, y+1, list == p.column && p.top[list]+y == p.cursor[list], text.S(style, e.brief()))
		}
	}
	below := c.rows(p.height+1, detailRows)
	below.rule()
	if p.firstLeftOut > 0 {
		below.rule(text.S(text.Warn, fmt.Sprintf("ranks from %d on are not listed; choose some with f", p.firstLeftOut)))
	} else if p.filter.text != "" {
		below.rule(text.S(text.Warn, "filter: "+p.filter.text))
	}
	if e, ok := p.current(); ok {
		p.drawEntry(a, below.rows(1, detailRows), e)
	}
}

func (p *queuePage) drawEntry(a *app, c canvas, e entry) {
	r := p.job.At(e.rank)
	if e.op == nil {
		why := "was not read: " + r.Queues.Note
		if q := wording.Queues(&r.Queues)[e.list]; q.Ops != nil {
			why = fmt.Sprintf("has %d entries, of which %d were kept.", q.Total, len(q.Ops))
		}
		c.prose(text.Warn, fmt.Sprintf("This queue of rank %d %s", e.rank, why))
		return
	}
	verb := [3]string{"sends", "receives", "has an unexpected message"}[e.list]
	c.rows(0, 2).prose(text.Plain, fmt.Sprintf("Rank %d %s %s", e.rank, verb, p.job.Aged().Op(e.op, listNames[e.list])))
	if p.peeked != e.op {
		p.peek(a, e.rank, e.op)
	}
	for y, line := range p.preview {
		c.spans(0, y+2, text.S(text.Faint, line))
	}
}

// peek fetches the start of an operation's buffer from a live rank.
func (p *queuePage) peek(a *app, rank int, op *snapshot.Op) {
	const previewBytes = 32
	address, err := strconv.ParseUint(op.Buffer, 0, 64)
	p.peeked, p.preview = op, nil
	if err != nil || op.Bytes <= 0 {
		return
	}
	p.preview = []string{"buffer at " + op.Buffer}
	if a.debugger == nil {
		p.preview[0] += "; a snapshot does not hold its contents"
		return
	}
	job := p.job.ID
	a.background("reading a buffer", func() func() {
		data := make([]byte, min(op.Bytes, previewBytes))
		n, err := a.debugger.ReadMemory(a.ctx, job, rank, address, data)
		return func() {
			if p.peeked != op {
				return
			}
			p.preview = append(p.preview[:1], strings.Split(hex.Dump(data[:n]), "\n")...)
			if err != nil {
				p.preview[0] += ": " + err.Error()
			}
		}
	})
}

func (p *queuePage) key(a *app, k key) {
	p.load(a)
	e, ok := p.current()
	switch {
	case k == keyLeft:
		p.column = max(0, p.column-1)
	case k == keyRight:
		p.column = min(2, p.column+1)
	case k == 'f':
		a.ask("Filter (ranks=0-3 peer=2 tag=7 comm=world): ", p.filter.text, func(words string) {
			if f, err := parseFilter(words); err != nil {
				a.say(text.Bad, "%v", err)
			} else {
				p.filter, p.job = f, nil
			}
		})
	case k == 'o' && ok, k == keyEnter && ok && e.op == nil:
		a.openRank(p.job.ID, snapshot.NewRankSet(e.rank), nil)
	case k == keyEnter && ok:
		p.jump(a, e)
	default:
		p.cursor[p.column] = k.moved(p.cursor[p.column], len(p.lists[p.column]), 1, p.height)
	}
}

// jump goes to the other end of a message or, if it has none, to its peer.
func (p *queuePage) jump(a *app, e entry) {
	other, found := e.otherEnd(p.job.entries.lists)
	var ends filter
	if !found && p.job.entries.firstLeftOut > 0 {
		ends.ranks = snapshot.NewRankSet(e.rank, e.op.Peer)
		ends.text = "ranks=" + ends.ranks.String()
		other, found = e.otherEnd(list(p.job.Job, &ends).lists)
	}
	switch {
	case found && !p.choose(other):
		p.filter, p.job = ends, nil
		p.load(a)
		p.choose(other)
		if ends.text == "" {
			a.say(text.Plain, "The filter hid the other end, and was cleared.")
		}
	case found:
	case e.op.Peer >= 0 && e.op.PeerJob == "":
		a.openRank(p.job.ID, snapshot.NewRankSet(e.op.Peer), nil)
		a.say(text.Warn, "No entry of rank %d matches that one.", e.op.Peer)
	default:
		a.say(text.Warn, "No entry matches that one.")
	}
}

func (p *queuePage) click(a *app, x, y int) {
	p.load(a)
	list := clamp(x/max(1, p.width), 3)
	switch i := p.top[list] + y - 1; {
	case y < 1 || y > p.height || i >= len(p.lists[list]):
	case list == p.column && i == p.cursor[list]:
		p.key(a, keyEnter)
	default:
		p.column, p.cursor[list] = list, i
	}
}

func (p *queuePage) find(a *app, pattern string, step int) bool {
	p.load(a)
	from, total := p.cursor[p.column], 0
	for list, entries := range p.lists {
		total += len(entries)
		if list < p.column {
			from += len(entries)
		}
	}
	nth := func(i int) entry {
		list := 0
		for ; i >= len(p.lists[list]); list++ {
			i -= len(p.lists[list])
		}
		return p.lists[list][i]
	}
	at, found := search(from, total, step, func(i int) bool { return strings.Contains(nth(i).words, pattern) })
	return found && p.choose(nth(at))
}

func (p *queuePage) selected(a *app) snapshot.RankSet {
	p.load(a)
	if e, ok := p.current(); ok {
		return snapshot.NewRankSet(e.rank)
	}
	return snapshot.RankSet{}
}

func (p *queuePage) hints() string { return "Enter other end  o rank  f filter" }
