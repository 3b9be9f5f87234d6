/* Two ranks poll for each other's message before sending. A loop may give
 * up, so there is no proof.
 *
 * Expect: stalled cycle 2-3
 */
#include "corpus.h"

static void step(void) {
    int in = -1, done = 0, other = 5 - rank;
    MPI_Request request;
    if (rank >= 2) {
        MPI_Irecv(&in, 1, MPI_INT, other, 0, WORLD, &request);
        if (healthy)
            MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
        while (!done)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* HERE */
        expect(in, other);
    }
    MPI_Barrier(WORLD);
}
