package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// closestStops is the least time between two stops that shows their order.
const closestStops = 500 * time.Millisecond

// stop returns when and how a job stopped; the zero time if it has not, or if
// nobody was watching.
func (o Outcome) stop() (time.Time, string) {
	switch o.Verdict {
	case snapshot.Crashed:
		if !o.job.Failure.Time.IsZero() {
			return o.job.Failure.Time, "failed"
		}
		return o.job.Ended, "failed"
	case snapshot.Finished:
		return o.job.Ended, "ended"
	case snapshot.Running:
		return time.Time{}, ""
	}
	return o.job.LastProgress, "stopped making progress"
}

// CompareStops puts the job that stopped earlier first, and one that has not last.
func CompareStops(a, b Outcome) int {
	s, _ := a.stop()
	t, _ := b.stop()
	if s.IsZero() != t.IsZero() {
		return t.Compare(s)
	}
	return s.Compare(t)
}

// StoppedFirst says which of several jobs stopped first, if one is in trouble.
func StoppedFirst(outcomes []Outcome) (snapshot.Finding, bool) {
	troubled := func(o Outcome) bool { return o.Verdict != snapshot.Running && o.Verdict != snapshot.Finished }
	if len(outcomes) < 2 || !slices.ContainsFunc(outcomes, troubled) {
		return snapshot.Finding{}, false
	}
	outcomes = slices.SortedStableFunc(slices.Values(outcomes), CompareStops)
	first, how := outcomes[0].stop()
	unseen := func(o Outcome) bool { at, _ := o.stop(); return at.IsZero() && troubled(o) }
	if first.IsZero() || slices.ContainsFunc(outcomes, unseen) {
		return snapshot.Finding{}, false
	}
	// Progress is read only now and then.
	if second, _ := outcomes[1].stop(); !second.IsZero() && second.Sub(first) < closestStops && first.Equal(outcomes[0].job.LastProgress) {
		return snapshot.Finding{}, false
	}
	var rest []string
	for _, o := range outcomes[1:] {
		if at, how := o.stop(); !at.IsZero() {
			rest = append(rest, fmt.Sprintf("job %s %s %s later", o.job.ID, how, wording.Duration(at.Sub(first))))
		} else {
			rest = append(rest, fmt.Sprintf("job %s is %s", o.job.ID, o.Verdict))
		}
	}
	id := outcomes[0].job.ID
	return snapshot.Finding{
		Kind: snapshot.StoppedFirst, Job: id, Ranks: []int{},
		Summary: fmt.Sprintf("Job %s stopped first: it %s at %s; %s.", id, how, first.Format(time.TimeOnly), wording.List(rest, 4)),
		Advice:  "If the jobs feed each other, start with that one.",
	}, true
}
