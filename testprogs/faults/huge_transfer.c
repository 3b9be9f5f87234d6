/* The receive of a 256 MiB message is posted, but its rank computes and does
 * not drive the transfer.
 *
 * Expect: stalled straggler 1
 */
#include "corpus.h"

static void step(void) {
    static char field[256 << 20];
    MPI_Request request;
    field[sizeof field - 1] = rank;
    if (rank == 1) {
        MPI_Irecv(field, sizeof field, MPI_BYTE, 0, 0, WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        COMPUTE(); /* HERE */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(field[sizeof field - 1], 0);
    } else if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
        usleep(20000); /* until rank 1 has left MPI */
        MPI_Send(field, sizeof field, MPI_BYTE, 1, 0, WORLD);
    }
    MPI_Barrier(WORLD);
}
