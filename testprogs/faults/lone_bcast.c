/* Only one rank calls a broadcast; its root is in a barrier with the rest.
 *
 * Expect: deadlock collective-mismatch 2
 */
#include "corpus.h"

static void step(void) {
    int setting = rank == 0 ? 42 : 0;
    if (rank == 2 || healthy) {
        MPI_Bcast(&setting, 1, MPI_INT, 0, WORLD); /* HERE */
        expect(setting, 42);
    }
    MPI_Barrier(WORLD);
}
