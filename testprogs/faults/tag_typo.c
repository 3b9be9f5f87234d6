/* Rank 3 sends tag 41 where rank 1 receives tag 14.
 *
 * Expect: deadlock tag-mismatch 1,3
 */
#include "corpus.h"

static void step(void) {
    double edge = rank;
    if (rank == 3)
        MPI_Send(&edge, 1, MPI_DOUBLE, 1, healthy ? 14 : 41, WORLD);
    if (rank == 1) {
        MPI_Recv(&edge, 1, MPI_DOUBLE, 3, 14, WORLD, MPI_STATUS_IGNORE); /* HERE */
        expect(edge, 3);
    }
    MPI_Barrier(WORLD);
}
