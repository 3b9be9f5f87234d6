/* Half the ranks take the barriers of two communicators in the other order.
 *
 * Expect: deadlock collective-mismatch 0-3
 */
#include "corpus.h"

static void step(void) {
    MPI_Comm ocean, air;
    MPI_Comm_dup(WORLD, &ocean);
    MPI_Comm_dup(WORLD, &air);
    MPI_Comm_set_name(ocean, "ocean");
    MPI_Comm_set_name(air, "air");
    int swapped = rank >= 2 && !healthy;
    MPI_Barrier(swapped ? air : ocean); /* HERE */
    MPI_Barrier(swapped ? ocean : air);
    MPI_Comm_free(&ocean);
    MPI_Comm_free(&air);
}
