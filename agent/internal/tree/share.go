package tree

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/snapshot"
)

func lists(q *snapshot.Queues) [3]*[]snapshot.Op {
	return [3]*[]snapshot.Op{&q.Sends, &q.Receives, &q.Unexpected}
}

// pack encodes one node's part of a job.
func pack(part snapshot.Job) (*wire.Share, error) {
	ranks := &wire.Ranks{Known: make([]byte, len(part.Ranks))}
	for i := range part.Ranks {
		for bit, list := range lists(&part.Ranks[i].Queues) {
			if *list != nil {
				ranks.Known[i] |= 1 << bit
			}
		}
	}
	for i := range part.Stacks {
		ranks.Stacks = append(ranks.Stacks, uint32(i))
	}
	var encoded bytes.Buffer
	errRanks := gob.NewEncoder(&encoded).Encode(part.Ranks)
	ranks.Gob, part.Ranks = encoded.Bytes(), nil
	common, errCommon := json.Marshal(part)
	return &wire.Share{Common: common, Ranks: []*wire.Ranks{ranks}}, errors.Join(errRanks, errCommon)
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
		var common snapshot.Job
		if err := json.Unmarshal(share.Common, &common); err != nil {
			return nil, err
		}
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
		common, err := json.Marshal(job.common)
		if err != nil {
			return nil, err
		}
		condensed = append(condensed, &wire.Share{Common: common, Ranks: job.ranks})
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
		total := 0
		for _, ranks := range job.ranks {
			total += len(ranks.Known)
		}
		job.common.Ranks = make([]snapshot.Rank, total)
		rest := job.common.Ranks
		for _, ranks := range job.ranks {
			n := len(ranks.Known)
			into := rest[:n:n]
			decoding.Go(func() error { return decodeRanks(ranks, into) })
			rest = rest[n:]
		}
		parts = append(parts, job.common)
	}
	return parts, decoding.Wait()
}

func decodeRanks(ranks *wire.Ranks, into []snapshot.Rank) error {
	decoded := into[:0]
	if err := gob.NewDecoder(bytes.NewReader(ranks.Gob)).Decode(&decoded); err != nil {
		return err
	}
	if ranks.Gob = nil; len(decoded) != len(into) {
		return errors.New("an agent sent another number of ranks than it said")
	}
	for i := range into {
		r := &into[i]
		for bit, list := range lists(&r.Queues) {
			if ranks.Known[i]&(1<<bit) != 0 && *list == nil {
				*list = []snapshot.Op{}
			}
		}
		for n, t := range r.Threads {
			if r.Threads[n].Stack = -1; t.Stack >= 0 && t.Stack < len(ranks.Stacks) {
				r.Threads[n].Stack = int(ranks.Stacks[t.Stack])
			}
		}
	}
	return nil
}
