package snapshot

// Library is the id of a communication library: mpi, pytorch, nccl, openshmem or coarrays.
// Later versions may add others.
type Library string

// LibraryMPI is the id of every MPI.
const LibraryMPI Library = "mpi"
