package torch

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// Join completes what no rank knows alone: the members of a group where PyTorch keeps no
// list of them, and the sizes of the messages that peers have announced.
func Join(job *snapshot.Job) {
	if classes.Any(job, func(c *classes.Class) bool { return c.Queues.Groups > 0 }) {
		classes.UpdateTogether(job, func() { joinGroups(job) })
	}
}

func joinGroups(job *snapshot.Job) {
	type place struct {
		comm string
		rank int
	}
	global, members, sizes := map[place]int{}, map[string][]int{}, map[string]int{}
	for i := range job.Ranks {
		for _, g := range job.Ranks[i].Queues.Groups {
			global[place{g.CommID, g.Rank}], members[g.CommID], sizes[g.CommID] = i, append(members[g.CommID], i), g.Size
		}
	}
	whole := func(comm string) bool { return len(members[comm]) == sizes[comm] }
	for i := range job.Comms {
		if c := &job.Comms[i]; c.Foreign && members[c.ID] != nil {
			c.Members, c.Foreign = snapshot.NewRankSet(members[c.ID]...), !whole(c.ID)
		}
	}
	resolve := func(op *snapshot.Op) {
		if peer, ok := global[place{op.CommID, op.GroupRank}]; ok && op.Peer == snapshot.UnknownPeer {
			op.Peer, op.GroupRank = peer, 0
		}
	}
	for i := range job.Ranks {
		q := &job.Ranks[i].Queues
		if !q.HasGap(snapshot.GapMembers) {
			continue
		}
		for _, list := range [][]snapshot.Op{q.Sends, q.Receives, q.Unexpected} {
			for k := range list {
				resolve(&list[k])
			}
		}
		for k := range q.Internal {
			resolve(&q.Internal[k].Op)
		}
		if !slices.ContainsFunc(q.Groups, func(g snapshot.Group) bool { return !whole(g.CommID) }) {
			q.SetGaps(slices.DeleteFunc(slices.Clone(q.Gaps), func(gap snapshot.Gap) bool { return gap.Code == snapshot.GapMembers })...)
		}
	}
	giveSizes(job, members)
}

// giveSizes gives each announced message the size of its send. Both lists are in the order of sending.
func giveSizes(job *snapshot.Job, groups map[string][]int) {
	type envelope struct {
		comm          string
		from, to, tag int
	}
	sent := map[envelope][]int64{}
	for i := range job.Ranks {
		for _, op := range job.Ranks[i].Queues.Sends {
			if e := (envelope{op.CommID, i, op.Peer, op.Tag}); groups[op.CommID] != nil {
				sent[e] = append(sent[e], op.Bytes)
			}
		}
	}
	for i := range job.Ranks {
		for k := range job.Ranks[i].Queues.Unexpected {
			op := &job.Ranks[i].Queues.Unexpected[k]
			if e := (envelope{op.CommID, op.Peer, i, op.Tag}); len(sent[e]) > 0 {
				op.Bytes, sent[e] = sent[e][0], sent[e][1:]
			}
		}
	}
}
