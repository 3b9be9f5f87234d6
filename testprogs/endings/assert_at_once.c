/* An assertion fails on rank 0 just after MPI_Init, while the others go on to MPI_Finalize. Any argument mends it. */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size, one = 1, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        assert(sum == (argc > 1 ? size : size - 1)); /* FAULT */
    return MPI_Finalize();
}
