/* Each rank posts as many receives as the argument says, and waits for them for ever. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size, count = atoi(argv[1]);
    int *values = calloc(count, sizeof *values);
    MPI_Request *requests = calloc(count, sizeof *requests);
    MPI_Status *statuses = calloc(count, sizeof *statuses);

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < count; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, (rank + 1) % size, i, MPI_COMM_WORLD, &requests[i]);
    printf("ready %d\n", rank);
    fflush(stdout);
    MPI_Waitall(count, requests, statuses);
    MPI_Finalize();
    return 0;
}
