package text

import (
	"fmt"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// Shares adds the table of how a job's ranks spend their time.
func (d *Doc) Shares(j *view.Job) {
	const mostRows, widestLabel = 12, 30
	d.For(j.ID)
	shares, columns := j.Profile.Shares, j.ShareColumns()
	shown, labels := d.limit(len(shares), mostRows), len("Time")
	for _, s := range shares[:shown] {
		labels = max(labels, min(Width(d.ranks(s.Ranks))+2, widestLabel))
	}
	heading := Pad("Time", labels)
	for _, c := range columns {
		heading += "  " + c.Name
	}
	d.Add(S(Strong, heading))
	for _, s := range shares[:shown] {
		row := Pad("  "+d.ranks(s.Ranks), labels)
		for _, c := range columns {
			row += fmt.Sprintf("  %*d%%", Width(c.Name)-1, c.Of(s))
		}
		d.About(s.Ranks, S(Plain, row), S(Faint, "   "+view.Certainty(s)))
	}
	if shown < len(shares) {
		d.more("  ", len(shares)-shown, "group")
	}
	if missing := j.NotSampled(); !missing.IsZero() {
		d.About(missing, S(Warn, "  "+d.ranks(missing)+": not sampled"))
	}
	d.notes(j.Profile.Notes)
}

// isHeadline reports whether a warning is what a profile was taken for.
func isHeadline(f snapshot.Finding) bool {
	return f.Kind == snapshot.Imbalance || f.Kind == snapshot.OnlyMessages
}
