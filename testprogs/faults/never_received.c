/* A large message is sent to a rank that finalizes without receiving it.
 *
 * Expect: deadlock missing-participant 3
 */
#include "corpus.h"

static void step(void) {
    static char block[1 << 20];
    block[0] = rank;
    if (rank == 1 && !healthy)
        usleep(200000); /* MPICH 5 may crash if the message comes just as MPI_Finalize begins */
    if (rank == 1)
        MPI_Send(block, sizeof block, MPI_BYTE, 3, 2, WORLD); /* HERE */
    if (rank == 3 && healthy) {
        MPI_Recv(block, sizeof block, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
        expect(block[0], 1);
    }
}
