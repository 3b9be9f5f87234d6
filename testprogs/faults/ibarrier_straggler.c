/* Rank 0 waits on a nonblocking barrier and the others on rank 0, but the
 * barrier lacks only a rank that computes.
 *
 * Expect: stalled straggler 3
 */
#include "corpus.h"

static void step(void) {
    MPI_Request request;
    int token = 1;
    if (rank == 3)
        COMPUTE(); /* HERE */
    MPI_Ibarrier(WORLD, &request);
    if (rank > 0)
        MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int peer = 1; rank == 0 && peer < size; peer++)
        MPI_Send(&token, 1, MPI_INT, peer, 0, WORLD);
}
