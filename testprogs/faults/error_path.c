/* One rank meets an error and returns, skipping a reduction.
 *
 * Expect: deadlock missing-participant 2
 */
#include "corpus.h"

static void step(void) {
    int sum = 0;
    if (rank == 2 && !healthy)
        return;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD); /* HERE */
    expect(sum, 6);
}
