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
		byKind []snapshot.Launches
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
			floors[g.CommID] = &floor{g.Enqueued, slices.Clone(g.Launched)}
		}
		f := floors[g.CommID]
		f.total = min(f.total, g.Enqueued)
		for i, kind := range f.byKind {
			f.byKind[i].Count = min(kind.Count, g.LaunchesOf(kind.Name))
		}
	})
	names := map[string]string{}
	for _, c := range job.Comms {
		names[c.ID] = c.Name
	}
	counting(func(q *snapshot.Queues, g *snapshot.Group) {
		f, common := floors[g.CommID], int64(0)
		for _, kind := range f.byKind {
			common += kind.Count
		}
		c := snapshot.Collective{Comm: names[g.CommID], CommID: g.CommID, Number: min(f.total+1, g.Enqueued), OnDevice: true}
		if g.Enqueued == common || slices.ContainsFunc(q.Collectives, func(d snapshot.Collective) bool { return d.CommID == c.CommID && d.Number <= c.Number }) {
			return
		}
		if c.Tag = int(c.Number); len(g.Launched) == 1 { // with more kinds their order is unknown
			c.Name = g.Launched[0].Name
		}
		q.Collectives = append(slices.Clip(q.Collectives), c)
	})
}
