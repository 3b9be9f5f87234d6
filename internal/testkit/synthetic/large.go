package synthetic

import "github.com/pdbg/pdbg/snapshot"

// Ring is a job in which every rank sends synchronously to the next.
func Ring(size int) *Job {
	j := NewJob(size)
	for rank := range size {
		j.Ssend(rank, (rank+1)%size, 7)
	}
	return j
}

// TagTypo is a job in which rank 1 awaits tag 14 from rank 3, which sent tag
// 41 and is in a barrier with all the others.
func TagTypo(size int) *Job {
	j := NewJob(size)
	for rank := range size {
		if rank != 1 {
			j.Collective(rank, "MPI_Barrier", (rank+1)%size)
		}
	}
	j.Recv(1, 3, 14)
	j.Arrive(1, 3, 41)
	return j
}

// Wildcards is a job in which every rank receives from any source.
func Wildcards(size int) *Job {
	j := NewJob(size)
	for rank := range size {
		j.Recv(rank, snapshot.Any, 0)
	}
	return j
}

// Pairs is a job in which ranks wait on each other two by two.
func Pairs(size int) *Job {
	j := NewJob(size)
	for rank := range size {
		j.Recv(rank, rank^1, 0)
	}
	return j
}
