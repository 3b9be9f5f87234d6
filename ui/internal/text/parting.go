package text

import (
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// parting adds where a finding's ranks have parted, and the values that differ.
func (d *Doc) parting(f snapshot.Finding) {
	const leadWidth = len("  They parted at  ")
	if f.Parted != "" {
		d.Prose(Plain, "  ", f.Parted)
	}
	for _, line := range wording.Differences(f.Values) {
		d.Prose(Plain, "    ", line)
	}
	for _, b := range wording.Forks(f) {
		d.About(b.Ranks, S(Plain, Pad("  "+b.Lead, leadWidth)), S(Place, wording.Line(b.File, b.Line)), S(Plain, "   "+b.Text))
		d.Lines[len(d.Lines)-1].Frame = new(b.Frame())
		if b.Then != "" {
			d.Add(S(Plain, Spaces(leadWidth)), S(Place, wording.Line(b.File, b.ThenLine)), S(Plain, "     "+b.Then))
		}
		for _, line := range b.Differences {
			d.Prose(Plain, Spaces(leadWidth), line)
		}
	}
}
