package text

import (
	"fmt"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// locals adds the last output and the variables of a rank that has failed, if they are known.
func (d *Doc) locals(failure *snapshot.Failure) {
	const mostFrames, mostVariables = 3, 12
	if failure == nil || failure.Locals == nil {
		return
	}
	d.quote(fmt.Sprintf("Last output of rank %d", failure.Rank), failure.Locals.Output)
	d.quote("Last output of the job", failure.Locals.JobOutput)
	if len(failure.Locals.Frames) == 0 {
		return
	}
	d.Gap()
	d.Add(S(Strong, fmt.Sprintf("Variables of rank %d", failure.Rank)))
	frames := d.limit(len(failure.Locals.Frames), mostFrames)
	for _, f := range failure.Locals.Frames[:frames] {
		d.Add(S(Place, "  "+wording.Place(f.File, f.Line, f.Function)))
		shown := d.limit(len(f.Variables), mostVariables)
		for _, v := range f.Variables[:shown] {
			d.Prose(Plain, "    ", v.Name+" = "+v.Value)
		}
		if shown < len(f.Variables) {
			d.more("    ", len(f.Variables)-shown, "variable")
		}
	}
	if frames < len(failure.Locals.Frames) {
		d.more("  ", len(failure.Locals.Frames)-frames, "frame")
	}
}

func (d *Doc) quote(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	d.Gap()
	d.Add(S(Strong, title))
	for _, line := range lines {
		d.Add(S(Plain, "  | "+line))
	}
}
