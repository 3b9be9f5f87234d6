/* The producer's loop is one turn shorter than the consumer's.
 *
 * Expect: deadlock missing-participant 1
 */
#include "corpus.h"

static void step(void) {
    for (int i = !healthy; rank == 1 && i < 10; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0, item; rank == 0 && i < 10; i++) {
        MPI_Recv(&item, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
        expect(item, i + !healthy);
    }
}
