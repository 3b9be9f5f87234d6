// Package merge joins parts of a job, each holding some of its ranks, so that
// what the ranks have in common is stored once.
package merge

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Jobs joins parts of one job, and holds the ranks that they have as classes. Of two entries
// for one rank, the later is kept.
func Jobs(parts ...snapshot.Job) snapshot.Job {
	job, renumbered := Common(parts)
	joined := classes.NewTable(job.Size)
	for i := range parts {
		if table, held := parts[i].Classes.(*classes.Table); held {
			joined.AddTable(table, renumbered[i])
		} else {
			joined.AddRanks(parts[i].Ranks, renumbered[i])
		}
	}
	job.Classes = joined
	return job
}

// OnNode is Jobs for the ranks of one node, while their look is still being made. It
// lists them in order, and takes over the parts' memory.
func OnNode(parts ...snapshot.Job) snapshot.Job {
	job, renumbered := Common(parts)
	job.Ranks = []snapshot.Rank{}
	for i := range parts {
		for _, r := range parts[i].Ranks {
			for n, t := range r.Threads {
				r.Threads[n].Stack = -1
				if t.Stack >= 0 && t.Stack < len(renumbered[i]) {
					r.Threads[n].Stack = int(renumbered[i][t.Stack])
				}
			}
			job.Ranks = append(job.Ranks, r)
		}
	}
	slices.Reverse(job.Ranks) // so that the later of two entries is the one that is left
	slices.SortStableFunc(job.Ranks, func(a, b snapshot.Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	job.Ranks = slices.CompactFunc(job.Ranks, func(a, b snapshot.Rank) bool { return a.Rank == b.Rank })
	return job
}

// Clone copies as much of a part as merging changes, for one that is kept to be
// merged again.
func Clone(part snapshot.Job) snapshot.Job {
	part.Ranks = slices.Clone(part.Ranks)
	for i := range part.Ranks {
		part.Ranks[i].Threads = slices.Clone(part.Ranks[i].Threads)
	}
	return part
}

// Common joins all of the parts but their ranks. It also returns, for each
// part, the new index of each of its stacks.
func Common(parts []snapshot.Job) (job snapshot.Job, renumbered [][]uint32) {
	var stacks, setups interner
	comms := map[string]bool{}
	renumbered = make([][]uint32, len(parts))
	for i := range parts {
		part := &parts[i]
		mergeHeader(&job, part)
		for _, s := range part.Stacks {
			index := stacks.add(stackKey(stacks.key[:0], s.Frames), s.Ranks)
			renumbered[i] = append(renumbered[i], uint32(index))
			if index == len(job.Stacks) {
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
	}
	for i := range job.Stacks {
		job.Stacks[i].Ranks = stacks.ranks(i)
	}
	for i := range job.Setups {
		job.Setups[i].Ranks = setups.ranks(i)
	}
	job.Programs, job.Profile = joinPrograms(parts), joinProfiles(parts)
	return job, renumbered
}

func mergeHeader(job, part *snapshot.Job) {
	job.ID, job.Source, job.MPI = cmp.Or(job.ID, part.ID), cmp.Or(job.Source, part.Source), cmp.Or(job.MPI, part.MPI)
	job.Size, job.Command = max(job.Size, part.Size), cmp.Or(job.Command, part.Command)
	if !slices.Equal(job.Libraries, part.Libraries) {
		job.Libraries = commlib.Union(job.Libraries, part.Libraries)
	}
	job.Daemons, job.Hindrances = append(job.Daemons, part.Daemons...), append(job.Hindrances, part.Hindrances...)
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
	job.Failure, job.ExitStatus = FirstFailure(job.Failure, part.Failure), cmp.Or(job.ExitStatus, part.ExitStatus)
}

// interner numbers distinct keys and gathers the ranks of each.
type interner struct {
	index map[string]int
	sets  [][]snapshot.RankSet
	key   []byte // room for the next key
}

func (in *interner) add(key []byte, ranks snapshot.RankSet) int {
	i := in.number(key)
	in.sets[i] = append(in.sets[i], ranks)
	return i
}

func (in *interner) number(key []byte) int {
	in.key = key
	i, ok := in.index[string(key)]
	if !ok {
		if in.index == nil {
			in.index = map[string]int{}
		}
		i = len(in.sets)
		in.index[string(key)], in.sets = i, append(in.sets, nil)
	}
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
		key = appendFields(key, f.Function, f.File, f.Module, f.BuildID, string(f.Origin))
		key = append(strconv.AppendInt(key, int64(f.Line), 36), ' ')
		key = strconv.AppendBool(strconv.AppendBool(strconv.AppendUint(key, f.Offset, 36), f.Inlined), f.Signal)
		key = strconv.AppendBool(strconv.AppendBool(strconv.AppendUint(key, f.CallAt, 36), f.Unexplained), f.Installed)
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
