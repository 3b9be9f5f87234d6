/* A persistent send is set up but never started.
 *
 * Expect: deadlock cycle 0-1
 */
#include "corpus.h"

static void step(void) {
    int in = -1;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank < 2) {
        MPI_Recv_init(&in, 1, MPI_INT, 1 - rank, 3, WORLD, &requests[0]);
        MPI_Send_init(&rank, 1, MPI_INT, 1 - rank, 3, WORLD, &requests[1]);
        MPI_Startall(healthy ? 2 : 1, requests);
        MPI_Waitall(2, requests, statuses); /* HERE */
        expect(in, 1 - rank);
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
    MPI_Barrier(WORLD);
}
