/* Rank 0 needs both of two messages. One sender computes, but the other
 * waits on rank 0.
 *
 * Expect: deadlock cycle 0-1
 */
#include "corpus.h"

static void step(void) {
    int in[2], token = rank;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank == 0) {
        MPI_Irecv(&in[0], 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(&in[1], 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses); /* HERE */
        expect(in[0] + in[1], 3);
        MPI_Send(&token, 1, MPI_INT, 1, 1, WORLD);
    } else if (rank == 1) {
        if (healthy)
            MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        MPI_Recv(&token, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 2) {
        COMPUTE();
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
}
