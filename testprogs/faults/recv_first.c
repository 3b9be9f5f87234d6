/* Two ranks each receive before they send; the others wait in a barrier.
 *
 * Expect: deadlock cycle 1-2
 */
#include "corpus.h"

static void step(void) {
    int got = 0, other = 3 - rank;
    if (rank == 1 || rank == 2) {
        int send_first = healthy && rank == 1;
        if (send_first)
            MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
        MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
        if (!send_first)
            MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
        expect(got, other);
    }
    MPI_Barrier(WORLD);
}
