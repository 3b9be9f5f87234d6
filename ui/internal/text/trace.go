package text

import (
	"math"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// words returns the job's phrases, with ages if the report is verbose.
func (d *Doc) words(j *view.Job) *wording.Job {
	if d.Verbose {
		return j.Aged()
	}
	return j.Job
}

// Trace adds what each traced rank finished last, with equal ranks grouped.
func (d *Doc) Trace(j *view.Job) {
	ranks, words, few, earlier := j.Traced(), d.words(j), mostRanks, 0
	if len(ranks) == 0 {
		return
	}
	d.job = j.ID
	if d.Verbose {
		few, earlier = len(ranks), math.MaxInt16
	}
	d.Gap()
	d.Add(S(Strong, "Last finished"))
	entries := j.Reader()
	rows, relative := words.Fold(ranks, few, func(rank int) snapshot.Evidence { return view.Past(words, entries.Borrow(rank).Queues.Trace, earlier) })
	shown := d.limit(len(rows), mostRanks)
	d.rows(rows[:shown])
	if shown < len(rows) {
		d.more("  ", len(rows)-shown, "row")
	}
	if relative {
		d.Prose(Faint, "  ", "("+wording.Relative+")")
	}
	if oldest := j.Oldest(); oldest != "" {
		d.Prose(Plain, "  ", oldest)
	}
}
