/* A message is sent on a duplicate of the communicator that it is awaited
 * on.
 *
 * Expect: deadlock comm-mismatch 0,2
 */
#include "corpus.h"

static void step(void) {
    int value = rank;
    MPI_Comm solver;
    MPI_Comm_dup(WORLD, &solver);
    MPI_Comm_set_name(solver, "solver");
    if (rank == 2)
        MPI_Send(&value, 1, MPI_INT, 0, 5, healthy ? WORLD : solver);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 2, 5, WORLD, MPI_STATUS_IGNORE); /* HERE */
        expect(value, 2);
    }
    MPI_Barrier(solver);
    MPI_Comm_free(&solver);
}
