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

// Jobs joins parts of one job. The result holds the ranks that the parts do,
// in order, and takes over their memory. Of two entries for one rank, the
// later is kept. If a part holds its ranks as classes, so does the result.
func Jobs(parts ...snapshot.Job) snapshot.Job {
	job, renumbered := Common(parts)
	if slices.ContainsFunc(parts, func(part snapshot.Job) bool { return part.Classes != nil }) {
		job.Classes = joinClasses(job.Size, parts, renumbered)
		return job
	}
	largest, total := 0, 0
	for i := range parts {
		for k := range parts[i].Ranks {
			r := &parts[i].Ranks[k]
			for n, t := range r.Threads {
				r.Threads[n].Stack = -1
				if t.Stack >= 0 && t.Stack < len(renumbered[i]) {
					r.Threads[n].Stack = int(renumbered[i][t.Stack])
				}
			}
		}
		total += len(parts[i].Ranks)
		if len(parts[i].Ranks) > len(parts[largest].Ranks) {
			largest = i
		}
	}
	if total > 0 && total == len(parts[largest].Ranks) {
		job.Ranks = parts[largest].Ranks // a whole cluster's are worth not copying
	} else {
		job.Ranks = make([]snapshot.Rank, 0, total)
		for i := range parts {
			job.Ranks = append(job.Ranks, parts[i].Ranks...)
		}
	}
	job.Ranks = inOrder(job.Ranks)
	return job
}

func joinClasses(size int, parts []snapshot.Job, renumbered [][]uint32) *classes.Table {
	joined := classes.NewTable(size)
	for i := range parts {
		if table := classes.TableOf(&parts[i]); table != nil {
			joined.AddTable(table, renumbered[i])
		} else {
			joined.AddRanks(parts[i].Ranks, renumbered[i])
		}
	}
	return joined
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
	return job, renumbered
}

// inOrder sorts ranks in place and keeps the last entry of each. Entries are
// large, so it sorts their indexes and then moves each entry once.
func inOrder(ranks []snapshot.Rank) []snapshot.Rank {
	type key struct{ rank, from int32 }
	keys, rising := make([]key, len(ranks)), true
	for i := range ranks {
		keys[i], rising = key{int32(ranks[i].Rank), int32(i)}, rising && (i == 0 || ranks[i-1].Rank < ranks[i].Rank)
	}
	if rising {
		return ranks
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.from, a.from)) })
	for i := range keys {
		for at := int32(i); keys[at].from != at; {
			from := keys[at].from
			keys[at].from = at
			if from == int32(i) {
				break
			}
			ranks[at], ranks[from] = ranks[from], ranks[at]
			at = from
		}
	}
	return slices.CompactFunc(ranks, func(a, b snapshot.Rank) bool { return a.Rank == b.Rank })
}

func mergeHeader(job, part *snapshot.Job) {
	job.ID, job.Source, job.MPI = cmp.Or(job.ID, part.ID), cmp.Or(job.Source, part.Source), cmp.Or(job.MPI, part.MPI)
	job.Size, job.Command = max(job.Size, part.Size), cmp.Or(job.Command, part.Command)
	if !slices.Equal(job.Libraries, part.Libraries) {
		job.Libraries = commlib.Union(job.Libraries, part.Libraries)
	}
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
	job.Failure, job.ExitStatus = FirstFailure(job.Failure, part.Failure), cmp.Or(job.ExitStatus, part.ExitStatus)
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
		key = strconv.AppendBool(strconv.AppendBool(key, f.Unexplained), f.Installed)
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
