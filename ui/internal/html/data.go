package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// jobData is what the script needs for the rank map and the queue table. It
// is kept in columns, with each string once, so that large jobs stay small.
type jobData struct {
	Strings []string `json:"strings"`
	States  []string `json:"states"`
	// State, Site and Host have a value for each rank.
	State runs `json:"state"`
	Site  runs `json:"site"`
	Host  runs `json:"host"`
	// Ops holds rank, list, peer, tag, bytes, communicator and remarks.
	Ops [][7]int64 `json:"ops"`
	// Gaps holds rank, list and why entries of that list are missing.
	Gaps [][3]int `json:"gaps"`
	// LeftOut is a sentence about the ranks whose queues are not listed, if any.
	LeftOut string `json:"leftOut"`

	index map[string]int
}

// mostEntries is where the list of queues ends.
const mostEntries = 100_000

// runs holds each value with the number of times that it comes in a row.
type runs [][2]int

func (r *runs) add(value int) {
	if n := len(*r); n > 0 && (*r)[n-1][0] == value {
		(*r)[n-1][1]++
	} else {
		*r = append(*r, [2]int{value, 1})
	}
}

func (d *jobData) intern(s string) int {
	i, seen := d.index[s]
	if !seen {
		i, d.index[s], d.Strings = len(d.Strings), len(d.Strings), append(d.Strings, safetext.Line(s))
	}
	return i
}

func newJobData(j *view.Job) jobData {
	d := jobData{State: runs{}, Site: runs{}, Host: runs{}, Ops: [][7]int64{}, Gaps: [][3]int{}, index: map[string]int{}}
	for s := range view.States {
		d.States = append(d.States, s.String())
	}
	siteOf := j.SiteFinder()
	for rank := range j.Len() {
		what, line := siteOf(rank)
		d.State.add(int(j.State(rank)))
		d.Site.add(d.intern(what + " " + line))
	}
	for host := range j.Table().Hosts() {
		d.Host.add(d.intern(host))
	}
	d.addQueues(j)
	return d
}

// addQueues lists the queues of as many ranks as there is room for: first one of each row of
// evidence, then those at fault, then the rest.
func (d *jobData) addQueues(j *view.Job) {
	var examples, listed []int
	for _, f := range j.Findings {
		for _, e := range f.Evidence {
			examples = append(examples, e.Ranks.Min())
		}
	}
	entries, done := j.Reader(), snapshot.RankSet{}
	for _, ranks := range []snapshot.RankSet{snapshot.NewRankSet(examples...), j.Roots, j.All()} {
		for rank := range ranks.Intersect(j.All()).Minus(done).All() {
			if len(d.Ops)+len(d.Gaps) >= mostEntries {
				break
			}
			d.addRank(j, rank, entries.Borrow(rank))
			listed = append(listed, rank)
		}
		done = snapshot.NewRankSet(listed...)
	}
	slices.SortStableFunc(d.Ops, func(a, b [7]int64) int { return cmp.Compare(a[0], b[0]) })
	slices.SortStableFunc(d.Gaps, func(a, b [3]int) int { return cmp.Compare(a[0], b[0]) })
	if rest := j.All().Minus(done); !rest.IsZero() {
		d.LeftOut = " This page has no room for the queues of " + wording.Ranks(rest) + "; the snapshot has them."
	}
}

func (d *jobData) addRank(j *view.Job, rank int, r *snapshot.Rank) {
	for list, q := range wording.Queues(&r.Queues) {
		for _, op := range q.Ops {
			d.Ops = append(d.Ops, [7]int64{
				int64(rank), int64(list), int64(op.Peer), int64(op.Tag), op.Bytes,
				int64(d.intern(j.CommName(op.CommID, op.Comm))), int64(d.intern(remarks(&op, q.List))),
			})
		}
		gap := ""
		switch {
		case r.State == snapshot.StateExited:
		case q.Ops == nil:
			gap = "unknown: " + r.Queues.Note
		case q.Total > len(q.Ops):
			gap = wording.Number(int64(q.Total-len(q.Ops))) + " more entries were not saved"
		case r.Queues.Coverage != snapshot.CoverageComplete:
			gap = "perhaps incomplete: " + r.Queues.Note
		}
		if gap != "" {
			d.Gaps = append(d.Gaps, [3]int{rank, list, d.intern(gap)})
		}
	}
}

func remarks(op *snapshot.Op, list snapshot.List) string {
	words := []string{wording.Data(op.Count, op.Datatype), wording.Partitions(op, list), string(op.Mode), wording.Line(op.File, op.Line), wording.Age(op.AgeMillis)}
	if op.Persistent {
		words = append(words, "persistent")
	}
	if op.Matched {
		words = append(words, "in transfer")
	}
	if op.AwaitedBy != 0 {
		words = append(words, "awaited")
	}
	if op.PeerJob != "" {
		words = append(words, "peer in job "+op.PeerJob)
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ", ")
}
