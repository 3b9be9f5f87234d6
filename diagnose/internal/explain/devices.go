package explain

import (
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// deviceWaits compares the lines of ranks that waited in a GPU's libraries at both looks.
// No counter shows whether a GPU makes progress, so this is only ever a warning.
func (x *Explainer) deviceWaits() []snapshot.Finding {
	if !x.LookedTwice() || x.job.Failure != nil {
		return nil
	}
	earlier := wording.NewJob(&snapshot.Job{Stacks: x.job.Earlier.Stacks})
	some := false
	for rank := range x.Where(func(r *proof.Class) bool {
		return r.Role == proof.Active && !r.Moved && len(r.Stacks) > 0 && commlib.DeviceOf(x.job.Stack(r.Stacks[0])) != ""
	}).All() {
		then, now := x.EarlierThreads(rank), &x.Rank(rank).Threads[0]
		some = len(then) > 0 && commlib.DeviceOf(earlier.Frames(&then[0])) != "" && x.job.ProgramFrame(now) == earlier.ProgramFrame(&then[0])
		if some {
			break
		}
	}
	// Where a rank waits in another library, the findings already say for whom.
	if !some || x.AnyRank(func(r *proof.Class) bool { return r.Moved || len(r.Waits) > 0 }) {
		return nil
	}
	rows := x.fold(x.World(), x.describeWorker)
	slices.SortStableFunc(rows, func(e, f snapshot.Evidence) int { return e.Ranks.Len() - f.Ranks.Len() })
	const most = 3
	var parts []string
	for _, e := range rows[:min(len(rows), most)] {
		parts = append(parts, wording.Ranks(e.Ranks)+wording.Agree(e.Ranks, " is ", " are ")+e.Text+strings.TrimPrefix(atLine(e), ","))
	}
	f := x.finding(snapshot.DeviceWait, rows[0].Ranks)
	f.Summary, f.Evidence = wording.Capital(strings.Join(parts, "; "))+".", rows
	f.Advice = "pdbg cannot see a GPU's progress, so a healthy job may look the same. If further dumps show these lines, compare the collectives " +
		"that the ranks issued before them: a GPU waits at a later line than the one at fault."
	return []snapshot.Finding{f}
}
