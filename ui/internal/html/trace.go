package html

import (
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// mostRows bounds a table of what traced ranks did.
const mostRows = 32

// started lists the collective that the members of each communicator started last.
func started(j *view.Job) (rows []snapshot.Evidence) {
	started := j.LastCollectives()
	for _, c := range j.Comms {
		for _, site := range started[c.ID] {
			rows = append(rows, snapshot.Evidence{Ranks: site.Ranks, Text: j.CommName(c.ID, c.Name) + ": " + site.What, File: site.Line})
		}
	}
	return cut(rows)
}

// past lists what the ranks finished last: at length, and with ages, in a small job.
func past(j *view.Job) []snapshot.Evidence {
	ranks, words, earlier := j.Traced(), j.Job, 0
	if len(ranks) <= mostRows {
		words, earlier = j.Aged(), mostRows
	}
	entries := j.Reader()
	rows, relative := words.Fold(ranks, mostRows, func(rank int) snapshot.Evidence { return view.Past(words, entries.Borrow(rank).Queues.Trace, earlier) })
	rows = cut(rows)
	if relative {
		last := &rows[len(rows)-1]
		last.Details = append(last.Details, "("+wording.Relative+")")
	}
	return rows
}

func cut(rows []snapshot.Evidence) []snapshot.Evidence {
	if len(rows) <= mostRows {
		return rows
	}
	rest := rows[mostRows:]
	return append(rows[:mostRows], snapshot.Evidence{Ranks: wording.RanksOf(rest), Text: wording.Count(len(rest), "more row") + "; the JSON has all"})
}
