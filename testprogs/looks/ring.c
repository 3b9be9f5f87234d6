/* Every rank sends to the next before it receives, so none ever receives. */
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 10000, HALO_TAG = 7 };

static void exchange_halo(int rank, int size)
{
    static int out[CELLS], in[CELLS];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    MPI_Ssend(out, CELLS, MPI_INT, next, HALO_TAG, MPI_COMM_WORLD); /* hangs */
    MPI_Recv(in, CELLS, MPI_INT, previous, HALO_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d\n", rank);
    fflush(stdout);
    exchange_halo(rank, size);
    MPI_Finalize();
    return 0;
}
