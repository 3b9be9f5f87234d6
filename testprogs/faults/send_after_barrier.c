/* A message is awaited before a barrier and sent after it.
 *
 * Expect: deadlock cycle 0,3
 */
#include "corpus.h"

static void step(void) {
    int token = rank;
    if (rank == 3 && healthy)
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0) {
        MPI_Recv(&token, 1, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
        expect(token, 3);
    }
    MPI_Barrier(WORLD);
    if (rank == 3 && !healthy)
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
}
