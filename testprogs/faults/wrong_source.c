/* The source of a receive is off by one. The other ranks finalize.
 *
 * Expect: deadlock source-mismatch 0-1
 */
#include "corpus.h"

static void step(void) {
    int value = rank;
    if (rank == 1)
        MPI_Send(&value, 1, MPI_INT, 0, 9, WORLD);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, healthy ? 1 : 2, 9, WORLD, MPI_STATUS_IGNORE); /* HERE */
        expect(value, 1);
    }
}
