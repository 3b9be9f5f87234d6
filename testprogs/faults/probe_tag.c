/* A probe looks for a tag that the sender does not use.
 *
 * Expect: deadlock tag-mismatch 0,3
 */
#include "corpus.h"

static void step(void) {
    int work[3] = {1, 2, 3}, count;
    MPI_Status status;
    if (rank == 0)
        MPI_Send(work, 3, MPI_INT, 3, 20, WORLD);
    if (rank == 3) {
        MPI_Probe(0, healthy ? 20 : 21, WORLD, &status); /* HERE */
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Recv(work, count, MPI_INT, 0, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
        expect(count, 3);
    }
    MPI_Barrier(WORLD);
}
