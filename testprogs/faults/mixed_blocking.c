/* One rank uses the nonblocking form of a reduction, which does not match
 * the blocking one.
 *
 * Expect: deadlock collective-mismatch 1
 */
#include "corpus.h"

static void step(void) {
    int sum = 0;
    MPI_Request request;
    if (rank == 1 || healthy) {
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* HERE */
    } else {
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    }
    expect(sum, 6);
}
