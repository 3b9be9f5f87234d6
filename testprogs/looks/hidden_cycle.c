/* Ranks 0 and 1 poll for each other's message, while ranks 2 and 3 keep exchanging. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, in, done = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    while (rank >= 2)
        MPI_Sendrecv(&rank, 1, MPI_INT, rank ^ 1, 0, &in, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(&in, 1, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
