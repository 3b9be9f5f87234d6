package explain

import (
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// stackLines lists the top of a failing thread's stack, and the builds that its addresses are of.
func (x *Explainer) stackLines(t *snapshot.Thread) (lines []string) {
	const mostFrames, mostBuilds = 8, 2
	frames := x.job.Frames(t)
	if x.abortsFromHandler(t) {
		frames = frames[outermostSignal(frames)+1:]
	}
	frames = wording.FoldRecursion(aroundPlace(commlib.FromCause(frames)))
	var builds []string
	for _, f := range frames[:min(len(frames), mostFrames)] {
		lines = append(lines, "at "+wording.FrameLine(f))
		if build := f.Module + " has no lines; its build-id is " + f.BuildID; f.Origin == snapshot.OriginProgram && f.BuildID != "" && !slices.Contains(builds, build) {
			builds = append(builds, build)
		}
	}
	return append(lines, builds[:min(len(builds), mostBuilds)]...)
}

// aroundPlace leaves out the start-up code, and shortens what lies inside the program's place
// to its two ends, so that a few frames always reach that place.
func aroundPlace(frames []snapshot.Frame) []snapshot.Frame {
	const innermost = 2
	if outer := slices.IndexFunc(frames, func(f snapshot.Frame) bool { return f.Function == "main" }); outer >= 0 {
		frames = frames[:outer+1]
	} else if start := slices.IndexFunc(frames, commlib.IsStartUp); start > 0 {
		frames = frames[:start]
	}
	at := commlib.UserFrame(frames)
	if at <= innermost+2 {
		return frames
	}
	return slices.Concat(frames[:innermost], []snapshot.Frame{{Function: "..."}}, frames[at-1:])
}
