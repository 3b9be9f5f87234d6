package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

const (
	// mostRanks bounds the rows of ranks; mostOps, the lines of one queue.
	mostRanks = 8
	mostOps   = 4
)

// Ranks adds the call, line and queues of some ranks, with equal ranks grouped.
func (d *Doc) Ranks(j *view.Job, ranks snapshot.RankSet) {
	d.job = j.ID
	few := mostRanks
	if d.Verbose {
		few = j.Len()
	}
	entries := j.Reader()
	classOf := j.Table().ClassNumber
	if d.Verbose { // it gives the peers of the library's own messages as they are
		classOf = nil
	}
	rows, relative := j.FoldAlike(ranks.Intersect(j.All()).Slice(), few, classOf, func(rank int) snapshot.Evidence { return d.rank(j, entries.Borrow(rank)) })
	shown := d.limit(len(rows), mostRanks)
	if shown < len(rows) { // keep the ranks at fault in view
		blameless := func(e snapshot.Evidence) int { return 1 - min(1, e.Ranks.Intersect(j.Roots).Len()) }
		slices.SortStableFunc(rows, func(a, b snapshot.Evidence) int { return blameless(a) - blameless(b) })
	}
	d.rows(rows[:shown])
	if shown < len(rows) {
		left := 0
		for _, row := range rows[shown:] {
			left += row.Ranks.Len()
		}
		d.more("  ", left, "rank")
	}
	if relative {
		d.Prose(Faint, "  ", "("+wording.Relative+")")
	}
}

// Sites adds where ranks are, without their queues.
func (d *Doc) Sites(j *view.Job, sites []view.Site) {
	d.job = j.ID
	rows := make([]snapshot.Evidence, len(sites))
	for i, site := range sites {
		rows[i] = snapshot.Evidence{Ranks: site.Ranks, Text: site.What, File: site.Line}
	}
	d.rows(rows)
}

func (d *Doc) rank(j *view.Job, r *snapshot.Rank) snapshot.Evidence {
	e := j.Rank(r)
	if r.State == snapshot.StateExited {
		return e
	}
	if callers := commlib.Callers(r); len(callers) > 1 {
		for _, t := range callers[1:] {
			other := j.Thread(r, t)
			e.Details = append(e.Details, "another thread: "+other.Text+"  "+wording.Place(other.File, other.Line, other.Function))
		}
	}
	e.Details = append(e.Details, d.words(j).Queues(&r.Queues, d.opsLimit())...)
	if d.Verbose {
		e.Details = append(e.Details, internalOps(j, &r.Queues)...)
	}
	return e
}

// opsLimit is the number of lines that one queue may take.
func (d *Doc) opsLimit() int {
	if d.Verbose {
		return math.MaxInt
	}
	return mostOps
}

// internalOps writes the traffic inside collectives.
func internalOps(j *view.Job, q *snapshot.Queues) []string {
	var lines []string
	for _, op := range q.Internal {
		lines = append(lines, fmt.Sprintf("library's   %s: peer %d, tag %d, %s, %s %s", op.List, op.Peer, op.Tag,
			wording.Bytes(op.Bytes), j.CommName(op.CommID, op.Comm), op.Collective))
	}
	return lines
}

// Gaps adds what could not be read, and why.
func (d *Doc) Gaps(j *view.Job) {
	notes := slices.Clone(j.Notes)
	for _, gap := range j.Gaps() {
		notes = append(notes, d.ranks(gap.Ranks)+": "+gap.Text)
	}
	if len(notes) > 0 {
		d.Gap()
		d.Add(S(Warn, "Notes"))
		d.notes(notes)
	}
}

// Comms adds the communicators that calls and queues name.
func (d *Doc) Comms(j *view.Job) {
	d.job = j.ID
	started := j.LastCollectives()
	for _, c := range j.Comms {
		members := d.ranks(c.Members)
		if !c.Remote.IsZero() {
			members += " facing " + d.ranks(c.Remote)
		}
		if c.Foreign {
			members += ", and others outside the job or not read"
		}
		d.About(c.Members, S(Plain, "  "+Pad(cmp.Or(c.Name, "(no name)"), 28)+"  "), S(Faint, Pad(c.ID, 10)+"  "), S(Plain, members))
		for _, site := range started[c.ID] {
			d.About(site.Ranks, S(Plain, "    "+d.ranks(site.Ranks)+" last started "+site.What+"  "), S(Place, site.Line))
		}
	}
	if len(j.Comms) == 0 {
		d.Add(S(Plain, "  "), S(Warn, wording.Unknown))
	}
}

func (d *Doc) processes(j *view.Job) {
	for i := range j.Len() {
		r := j.At(i)
		d.Add(S(Plain, fmt.Sprintf("  rank %d  %s", i, Process(r))))
	}
	for _, daemon := range j.Daemons {
		d.Add(S(Plain, fmt.Sprintf("  %s  pid %d on %s, %s", daemon.Name, daemon.PID, daemon.Host, daemon.State)))
	}
}

// Process writes what the operating system knows of a rank.
func Process(r *snapshot.Rank) string {
	facts := []string{fmt.Sprintf("pid %d on %s", r.PID, r.Host), string(r.State), r.Exe}
	if len(r.Threads) > 0 {
		facts = append(facts, wording.Count(len(r.Threads), "thread"))
	}
	if len(r.Memory) > 0 {
		facts = append(facts, wording.Memory(r.Memory[len(r.Memory)-1].RSS)+" resident")
	}
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")
}
