package groups

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// addUnmatchedLaunches lists, for each member that has launched a collective which another has not,
// the first that lacks its counterpart. A library that counts only launches shows it in no other way.
func addUnmatchedLaunches(job *snapshot.Job) {
	type floor struct {
		// total is the least that a member has launched, and byKind the least of each kind.
		total  int64
		byKind [len(snapshot.LaunchKinds)]int64
	}
	floors := map[string]*floor{}
	counting := func(visit func(*snapshot.Queues, *snapshot.Group)) {
		for i := range job.Ranks {
			q := &job.Ranks[i].Queues
			for k := range q.Groups {
				if q.Groups[k].Completed == snapshot.UnknownCount {
					visit(q, &q.Groups[k])
				}
			}
		}
	}
	counting(func(_ *snapshot.Queues, g *snapshot.Group) {
		if floors[g.CommID] == nil {
			floors[g.CommID] = &floor{g.Enqueued, g.Launched.Counts()}
		}
		f := floors[g.CommID]
		f.total = min(f.total, g.Enqueued)
		for kind, count := range g.Launched.Counts() {
			f.byKind[kind] = min(f.byKind[kind], count)
		}
	})
	names := map[string]string{}
	for _, c := range job.Comms {
		names[c.ID] = c.Name
	}
	counting(func(q *snapshot.Queues, g *snapshot.Group) {
		f, common := floors[g.CommID], int64(0)
		for _, count := range f.byKind {
			common += count
		}
		c := snapshot.Collective{Comm: names[g.CommID], CommID: g.CommID, Number: min(f.total+1, g.Enqueued), OnDevice: true}
		if g.Enqueued == common || slices.ContainsFunc(q.Collectives, func(d snapshot.Collective) bool { return d.CommID == c.CommID && d.Number <= c.Number }) {
			return
		}
		c.Tag = int(c.Number)
		for kind, count := range g.Launched.Counts() {
			if count == g.Enqueued { // with more kinds their order is unknown
				c.Name = snapshot.LaunchKinds[kind]
			}
		}
		q.Collectives = append(slices.Clip(q.Collectives), c)
	})
}
