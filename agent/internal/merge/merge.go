// Package merge joins parts of a job, each holding some of its ranks, so that
// what the ranks have in common is stored once.
package merge

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/snapshot"
)

// Jobs joins parts of one job. The result holds the ranks that the parts do,
// in order, and takes over their memory. Of two entries for one rank, the
// later is kept.
func Jobs(parts ...snapshot.Job) snapshot.Job {
	var job snapshot.Job
	var stacks, setups interner
	comms := map[string]bool{}
	total := 0
	for i := range parts {
		total += len(parts[i].Ranks)
	}
	job.Ranks = make([]snapshot.Rank, 0, total)
	for i := range parts {
		part := &parts[i]
		mergeHeader(&job, part)
		renumber := make([]int, len(part.Stacks))
		for i, s := range part.Stacks {
			if renumber[i] = stacks.add(stackKey(stacks.key[:0], s.Frames), s.Ranks); renumber[i] == len(job.Stacks) {
				job.Stacks = append(job.Stacks, s)
			}
		}
		for _, s := range part.Setups {
			if setups.add(setupKey(setups.key[:0], s), s.Ranks) == len(job.Setups) {
				job.Setups = append(job.Setups, s)
			}
		}
		for _, c := range part.Comms {
			if !comms[c.ID] {
				comms[c.ID], job.Comms = true, append(job.Comms, c)
			}
		}
		for _, r := range part.Ranks {
			for i, t := range r.Threads {
				if r.Threads[i].Stack = -1; t.Stack >= 0 && t.Stack < len(renumber) {
					r.Threads[i].Stack = renumber[t.Stack]
				}
			}
			job.Ranks = append(job.Ranks, r)
		}
	}
	for i := range job.Stacks {
		job.Stacks[i].Ranks = stacks.ranks(i)
	}
	for i := range job.Setups {
		job.Setups[i].Ranks = setups.ranks(i)
	}
	job.Ranks = inOrder(job.Ranks)
	return job
}

// inOrder sorts ranks and keeps the last entry of each.
func inOrder(ranks []snapshot.Rank) []snapshot.Rank {
	rising := true
	for i := 1; i < len(ranks) && rising; i++ {
		rising = ranks[i-1].Rank < ranks[i].Rank
	}
	if rising {
		return ranks
	}
	last := make(map[int]int, len(ranks))
	for i := range ranks {
		last[ranks[i].Rank] = i
	}
	sorted := make([]snapshot.Rank, 0, len(last))
	for _, rank := range slices.Sorted(maps.Keys(last)) {
		sorted = append(sorted, ranks[last[rank]])
	}
	return sorted
}

func mergeHeader(job, part *snapshot.Job) {
	job.ID, job.Source, job.MPI = cmp.Or(job.ID, part.ID), cmp.Or(job.Source, part.Source), cmp.Or(job.MPI, part.MPI)
	job.Size = max(job.Size, part.Size)
	job.Daemons = append(job.Daemons, part.Daemons...)
	for _, note := range part.Notes {
		if !slices.Contains(job.Notes, note) {
			job.Notes = append(job.Notes, note)
		}
	}
	if part.LastProgress.After(job.LastProgress) {
		job.LastProgress = part.LastProgress
	}
	if part.Ended.After(job.Ended) {
		job.Ended = part.Ended
	}
	job.Failure = FirstFailure(job.Failure, part.Failure)
}

// FirstFailure returns the one of two failures, either of which may be nil,
// that is the more likely cause of the other. A rank that was killed, perhaps
// by the launcher, yields to any other failure; clocks on two nodes may differ.
func FirstFailure(a, b *snapshot.Failure) *snapshot.Failure {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if aKilled, bKilled := a.Kind == snapshot.Killed, b.Kind == snapshot.Killed; aKilled != bKilled {
		if aKilled {
			return b
		}
		return a
	}
	if b.Time.Before(a.Time) {
		return b
	}
	return a
}

// interner numbers distinct keys and gathers the ranks of each.
type interner struct {
	index map[string]int
	sets  [][]snapshot.RankSet
	key   []byte // room for the next key
}

func (in *interner) add(key []byte, ranks snapshot.RankSet) int {
	in.key = key
	i, ok := in.index[string(key)]
	if !ok {
		if in.index == nil {
			in.index = map[string]int{}
		}
		i = len(in.sets)
		in.index[string(key)], in.sets = i, append(in.sets, nil)
	}
	in.sets[i] = append(in.sets[i], ranks)
	return i
}

func (in *interner) ranks(i int) snapshot.RankSet { return snapshot.RankSet{}.Union(in.sets[i]...) }

func appendFields(key []byte, fields ...string) []byte {
	for _, field := range fields {
		key = append(append(key, field...), 0)
	}
	return key
}

func stackKey(key []byte, frames []snapshot.Frame) []byte {
	for _, f := range frames {
		key = appendFields(key, f.Function, f.File, f.Module, string(f.Origin))
		key = append(strconv.AppendInt(key, int64(f.Line), 36), ' ')
		key = strconv.AppendBool(strconv.AppendBool(strconv.AppendUint(key, f.Offset, 36), f.Inlined), f.Signal)
	}
	return key
}

func setupKey(key []byte, s snapshot.Setup) []byte {
	key = appendFields(key, s.Library, s.LibraryID)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		key = appendFields(key, name, s.Env[name])
	}
	return key
}
