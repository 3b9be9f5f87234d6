/* One rank finalizes while the others duplicate a communicator.
 *
 * Expect: deadlock missing-participant 1
 */
#include "corpus.h"

static void step(void) {
    MPI_Comm copy;
    if (rank != 1 || healthy) {
        MPI_Comm_dup(WORLD, &copy); /* HERE */
        MPI_Comm_free(&copy);
    }
}
