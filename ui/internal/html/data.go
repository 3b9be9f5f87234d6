package html

import (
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
	// State, Site and Host have an entry for each rank.
	State []int `json:"state"`
	Site  []int `json:"site"`
	Host  []int `json:"host"`
	// Ops holds rank, list, peer, tag, bytes, communicator and remarks.
	Ops [][7]int64 `json:"ops"`
	// Gaps holds rank, list and why entries of that list are missing.
	Gaps [][3]int `json:"gaps"`

	index map[string]int
}

func (d *jobData) intern(s string) int {
	i, seen := d.index[s]
	if !seen {
		i, d.index[s], d.Strings = len(d.Strings), len(d.Strings), append(d.Strings, safetext.Line(s))
	}
	return i
}

func newJobData(j *view.Job) jobData {
	d := jobData{State: []int{}, Ops: [][7]int64{}, Gaps: [][3]int{}, index: map[string]int{}}
	for s := range view.States {
		d.States = append(d.States, s.String())
	}
	for rank := range j.Ranks {
		r := &j.Ranks[rank]
		what, line := j.SiteOf(rank)
		d.State, d.Site, d.Host = append(d.State, int(j.State(rank))), append(d.Site, d.intern(what+" "+line)), append(d.Host, d.intern(r.Host))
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
	return d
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
