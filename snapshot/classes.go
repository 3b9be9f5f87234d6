package snapshot

// Classes holds the ranks of a job in place of Job.Ranks: what is alike in them once,
// and of each rank only the rest. Another program meets it only if it sets agent.Options.KeepClasses.
type Classes interface {
	// Len is the number of ranks.
	Len() int
	// At returns a rank's entry, for reading only.
	At(rank int) *Rank
}

// EarlierClasses is to EarlierLook.Ranks what Classes is to Job.Ranks.
type EarlierClasses interface {
	At(rank int) *EarlierRank
}

// Len returns the number of the job's entries for ranks, in Ranks or in Classes.
func (j *Job) Len() int {
	if j.Classes != nil {
		return j.Classes.Len()
	}
	return len(j.Ranks)
}

// At returns a rank's entry, from Ranks or from Classes. It is for reading only.
func (j *Job) At(rank int) *Rank {
	if j.Classes != nil {
		return j.Classes.At(rank)
	}
	return &j.Ranks[rank]
}

// At is as in Job.
func (e *EarlierLook) At(rank int) *EarlierRank {
	if e.Classes != nil {
		return e.Classes.At(rank)
	}
	return &e.Ranks[rank]
}

// Expand fills in Ranks, and those of the earlier look, if they are held as classes.
// That takes about 4 KiB for each rank.
func (j *Job) Expand() {
	if j.Classes != nil {
		j.Ranks, j.Classes = listAll(j.Len(), j.At), nil
	}
	if e := j.Earlier; e != nil && e.Classes != nil {
		j.Earlier = &EarlierLook{Taken: e.Taken, Stacks: e.Stacks, Ranks: listAll(j.Len(), e.At)}
	}
}

func listAll[T any](n int, at func(int) *T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = *at(i)
	}
	return list
}
