/* A wildcard receive, with all senders but one waiting on the receiver. That
 * one computes.
 *
 * Expect: stalled straggler 3
 */
#include "corpus.h"

static void step(void) {
    int result = rank;
    if (rank == 3) {
        COMPUTE(); /* HERE */
        MPI_Send(&result, 1, MPI_INT, 0, 0, WORLD);
    }
    if (rank == 0)
        MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&result, 1, MPI_INT, 0, WORLD);
    expect(result, 3);
}
