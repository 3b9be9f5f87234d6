/* Rank 0 posts COUNT receives that never match, and rank 1 sends it COUNT
 * messages, with two tags, that it never receives. Usage: flood COUNT */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int me, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    int count = atoi(argv[1]);
    MPI_Request *requests = calloc((size_t)count, sizeof *requests);
    MPI_Comm other;
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    for (int i = 0; i < count && me == 0; i++)
        MPI_Irecv(&value, 1, MPI_INT, 1, 100 + i % 30000, other, &requests[i]);
    for (int i = 0; i < count && me == 1; i++)
        MPI_Send(&value, 1, MPI_INT, 0, i % 4 ? 5 : 6, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    puts("ready");
    fflush(stdout);
    MPI_Recv(&value, 1, MPI_INT, 1 - me, 1, other, MPI_STATUS_IGNORE);
    return 1;
}
