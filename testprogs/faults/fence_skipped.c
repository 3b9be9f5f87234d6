/* A rank that puts nothing skips the fence that closes the epoch.
 *
 * Expect: deadlock collective-mismatch 0
 */
#include "corpus.h"

static void step(void) {
    int *cell;
    MPI_Win window;
    /* MPICH 4.0 misplaces puts into windows of under 16 bytes. */
    MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cell, &window);
    MPI_Win_fence(0, window);
    if (rank != 0)
        MPI_Put(&rank, 1, MPI_INT, rank - 1, 0, 1, MPI_INT, window);
    if (rank != 0 || healthy)
        MPI_Win_fence(0, window);
    MPI_Barrier(WORLD); /* HERE */
    if (rank < 3)
        expect(*cell, rank + 1);
    MPI_Win_free(&window);
}
