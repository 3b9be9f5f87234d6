// Package groups completes what is read of groups whose members know only their own place in
// them: PyTorch's process groups, and NCCL's communicators.
package groups

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

// MembersGap is that of a rank with a group whose members it does not know. Join takes it away if it can.
var MembersGap = snapshot.Gap{Code: snapshot.GapMembers,
	Note: "the library keeps no list of a group's members, and some of them were not read; look at all of the job's ranks"}

// Join completes what no rank knows alone: the members of a group where the library keeps no list of
// them, the sizes of the messages that peers have announced, and the launches that lack a counterpart.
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
	renumbered := map[string]bool{}
	for i := range job.Ranks {
		for _, g := range job.Ranks[i].Queues.Groups {
			global[place{g.CommID, g.Rank}], members[g.CommID], sizes[g.CommID] = i, append(members[g.CommID], i), g.Size
			renumbered[g.CommID] = renumbered[g.CommID] || g.Rank != i
		}
	}
	// A group of the job's size, in which each member that was read has its rank in the job, has the others too.
	for comm, read := range members {
		if len(read) < sizes[comm] && sizes[comm] == len(job.Ranks) && !renumbered[comm] {
			members[comm] = snapshot.RankRange(0, len(job.Ranks)).Slice()
			for rank := range job.Ranks {
				global[place{comm, rank}] = rank
			}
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
	addUnmatchedLaunches(job)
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
