package fanout

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/packed"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/snapshot"
)

var (
	commonCodec = packed.For[snapshot.Job]()
	rankCodec   = packed.For[snapshot.Rank]()
)

// pack encodes one node's part of a job.
func pack(part snapshot.Job) *wire.Share {
	ranks := &wire.Ranks{Packed: rankCodec.Pack(part.Ranks), Count: uint32(len(part.Ranks))}
	if len(part.Ranks) > 0 {
		ranks.First = int32(part.Ranks[0].Rank)
	}
	for i := range part.Stacks {
		ranks.Stacks = append(ranks.Stacks, uint32(i))
	}
	part.Ranks = nil
	return &wire.Share{Common: commonCodec.Pack([]snapshot.Job{part}), Ranks: []*wire.Ranks{ranks}}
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
		var one [1]snapshot.Job
		if err := commonCodec.Unpack(share.Common, one[:]); err != nil {
			return nil, err
		}
		common := one[0]
		if members[common.ID] == nil {
			ids = append(ids, common.ID)
		}
		commons[common.ID], members[common.ID] = append(commons[common.ID], common), append(members[common.ID], share)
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
					ranks.Stacks[s] = uint32(renumbered[n][old])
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
		condensed = append(condensed, &wire.Share{Common: commonCodec.Pack([]snapshot.Job{job.common}), Ranks: job.ranks})
	}
	return condensed, err
}

// unpack decodes shares at the top of the tree.
func unpack(shares []*wire.Share) (parts []snapshot.Job, err error) {
	jobs, err := join(shares)
	if err != nil {
		return nil, err
	}
	var decoding errgroup.Group
	decoding.SetLimit(runtime.GOMAXPROCS(0))
	for _, job := range jobs {
		// Where each node has a block of ranks, this leaves nothing to sort.
		slices.SortFunc(job.ranks, func(a, b *wire.Ranks) int { return cmp.Compare(a.First, b.First) })
		total := 0
		for _, ranks := range job.ranks {
			total += int(ranks.Count)
		}
		job.common.Ranks = make([]snapshot.Rank, total)
		rest := job.common.Ranks
		for _, ranks := range job.ranks {
			n := int(ranks.Count)
			into := rest[:n:n]
			decoding.Go(func() error { return decodeRanks(ranks, into) })
			rest = rest[n:]
		}
		parts = append(parts, job.common)
	}
	return parts, decoding.Wait()
}

func decodeRanks(ranks *wire.Ranks, into []snapshot.Rank) error {
	if err := rankCodec.Unpack(ranks.Packed, into); err != nil {
		return err
	}
	ranks.Packed = nil
	for i := range into {
		r := &into[i]
		for n, t := range r.Threads {
			r.Threads[n].Stack = -1
			if t.Stack >= 0 && t.Stack < len(ranks.Stacks) {
				r.Threads[n].Stack = int(ranks.Stacks[t.Stack])
			}
		}
	}
	return nil
}
