package fanout

import (
	"errors"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
)

var commonCodec = packed.For[snapshot.Job]()

// pack encodes one node's part of a job, less what was sent of it in the earlier look.
func pack(host string, part snapshot.Job, earlier, now *answers) *wire.Share {
	ranks := &wire.Ranks{Host: host, Stacks: classes.Unchanged(len(part.Stacks))}
	if len(part.Ranks) > 0 {
		ranks.First = int32(part.Ranks[0].Rank)
	}
	all, key := classes.Pack(part.Ranks), keyOf(part.ID, ranks)
	ranks.Classes, now.classes[key] = changes(earlier.classes[key], all), all
	part.Ranks = nil
	return &wire.Share{Common: commonCodec.Pack(&part), Ranks: []*wire.Ranks{ranks}}
}

// joined is the shares of one job, with their common parts merged.
type joined struct {
	common snapshot.Job
	ranks  []*wire.Ranks
}

// join merges the shares of each job.
func join(shares []*wire.Share) ([]joined, error) {
	var ids []string
	commons, members := map[string][]snapshot.Job{}, map[string][]*wire.Share{}
	for _, share := range shares {
		common, err := commonCodec.Unpack(share.Common)
		if err != nil {
			return nil, err
		}
		if members[common.ID] == nil {
			ids = append(ids, common.ID)
		}
		commons[common.ID], members[common.ID] = append(commons[common.ID], *common), append(members[common.ID], share)
	}
	slices.Sort(ids)
	jobs := make([]joined, len(ids))
	for i, id := range ids {
		common, renumbered := merge.Common(commons[id])
		jobs[i].common = common
		for n, share := range members[id] {
			for _, ranks := range share.Ranks {
				for s, old := range ranks.Stacks {
					if int(old) >= len(renumbered[n]) {
						return nil, errors.New("an agent refers to a stack that it did not send")
					}
					ranks.Stacks[s] = renumbered[n][old]
				}
				jobs[i].ranks = append(jobs[i].ranks, ranks)
			}
		}
	}
	return jobs, nil
}

// condense merges shares on their way up the tree.
func condense(shares []*wire.Share) (condensed []*wire.Share, err error) {
	jobs, err := join(shares)
	for _, job := range jobs {
		condensed = append(condensed, &wire.Share{Common: commonCodec.Pack(&job.common), Ranks: job.ranks})
	}
	return condensed, err
}

// unpack decodes shares at the top of the tree. Each part holds its ranks as classes.
func unpack(shares []*wire.Share, earlier, now *answers) (parts []snapshot.Job, err error) {
	jobs, err := join(shares)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		table := classes.NewTable(job.common.Size)
		for _, ranks := range job.ranks {
			key := keyOf(job.common.ID, ranks)
			now.classes[key], err = restore(earlier.classes[key], ranks.Classes)
			if err == nil {
				err = table.Add(now.classes[key], ranks.Stacks)
			}
			if err != nil {
				return nil, err
			}
		}
		job.common.Classes = table
		parts = append(parts, job.common)
	}
	return parts, nil
}
