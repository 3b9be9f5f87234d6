/* Ranks 0 and 1 wait on each other while ranks 2 and 3 keep exchanging
 * messages.
 *
 * Expect: deadlock cycle 0-1
 */
#include "corpus.h"

static void step(void) {
    int in = -1, other = rank ^ 1;
    if (rank < 2 && !healthy)
        MPI_Recv(&in, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
    do {
        MPI_Sendrecv(&rank, 1, MPI_INT, other, 0, &in, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        expect(in, other);
    } while (!healthy);
}
