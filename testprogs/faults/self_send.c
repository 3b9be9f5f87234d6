/* A rank sends synchronously to itself before it posts the receive.
 *
 * Expect: deadlock cycle 2
 */
#include "corpus.h"

static void step(void) {
    int got = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 2) {
        if (healthy)
            MPI_Irecv(&got, 1, MPI_INT, rank, 0, WORLD, &request);
        MPI_Ssend(&rank, 1, MPI_INT, rank, 0, WORLD); /* HERE */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(got, 2);
    }
    MPI_Barrier(WORLD);
}
