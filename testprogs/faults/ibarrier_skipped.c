/* One rank finalizes without starting the nonblocking barrier that the
 * others wait on.
 *
 * Expect: deadlock missing-participant 2
 */
#include "corpus.h"

static void step(void) {
    MPI_Request request;
    if (rank != 2 || healthy) {
        MPI_Ibarrier(WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* HERE */
    }
}
