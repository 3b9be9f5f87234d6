/* A rank that wants no part in a split skips it, and does not pass
 * MPI_UNDEFINED.
 *
 * Expect: deadlock collective-mismatch 3
 */
#include "corpus.h"

static void step(void) {
    MPI_Comm workers = MPI_COMM_NULL;
    if (rank != 3 || healthy)
        MPI_Comm_split(WORLD, rank == 3 ? MPI_UNDEFINED : 0, rank, &workers);
    MPI_Barrier(WORLD); /* HERE */
    if (workers != MPI_COMM_NULL)
        MPI_Comm_free(&workers);
}
