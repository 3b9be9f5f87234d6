package snapshot

import "strings"

// Library is the id of a communication library: mpi, pytorch, openshmem or coarrays.
// Later versions may add others.
type Library string

// LibraryMPI is the id of every MPI.
const LibraryMPI Library = "mpi"

// addLibraries completes a job that was saved before jobs listed their libraries. Such a
// file shows PyTorch only in the name of its product and in the ids of its process groups.
func (j *Job) addLibraries() {
	const pytorch Library = "pytorch"
	if j.Libraries != nil {
		return
	}
	for i := range j.Comms {
		if c := &j.Comms[i]; c.Library == "" && strings.HasPrefix(c.ID, "pg") {
			c.Library, j.Libraries = pytorch, []Library{LibraryMPI, pytorch}
		}
	}
	if strings.HasPrefix(j.MPI, "PyTorch ") {
		j.Libraries = []Library{pytorch}
	}
}
