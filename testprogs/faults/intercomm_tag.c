/* The tags differ across an inter-communicator, whose ranks are not the
 * world's.
 *
 * Expect: deadlock tag-mismatch 2-3
 */
#include "corpus.h"

static void step(void) {
    MPI_Comm half, bridge;
    int value = rank;
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &bridge);
    if (rank == 2)
        MPI_Ssend(&value, 1, MPI_INT, 1, 100, bridge);
    if (rank == 3) {
        MPI_Recv(&value, 1, MPI_INT, 1, healthy ? 100 : 101, bridge, MPI_STATUS_IGNORE); /* HERE */
        expect(value, 2);
    }
    MPI_Barrier(WORLD);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);
}
