/* One rank calls a barrier that the others skip on their way to a reduction.
 *
 * Expect: deadlock collective-mismatch 0
 */
#include "corpus.h"

static void step(void) {
    int most = 0;
    if (rank == 0 || healthy)
        MPI_Barrier(WORLD); /* HERE */
    MPI_Allreduce(&rank, &most, 1, MPI_INT, MPI_MAX, WORLD);
    expect(most, 3);
}
