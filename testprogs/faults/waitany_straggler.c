/* As waitall_cycle.c, but either message would do, so the rank that computes
 * can still release all.
 *
 * Expect: stalled straggler 2
 */
#include "corpus.h"

static void step(void) {
    int in[2], token = rank;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank == 0) {
        MPI_Irecv(&in[0], 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(&in[1], 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &token, statuses);
        MPI_Send(&token, 1, MPI_INT, 1, 1, WORLD);
        MPI_Waitall(2, requests, statuses);
    } else if (rank < 3) {
        if (rank == 1)
            MPI_Recv(&token, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        else
            COMPUTE(); /* HERE */
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
}
