/* Still: rank 0 sends from inside MPI_Finalize what rank 1 waits for outside it, once
 * it has heard from a slow rank 2. At -O2 its callback leaves no frame.
 *
 * Ranks: 3
 */
#include "attribute.h"

ON_DELETE(hear) { return MPI_Probe(2, 0, WORLD, MPI_STATUS_IGNORE); }

ON_DELETE(tell) {
    MPI_Recv(&token, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
}

static void scenario(void) {
    if (rank == 0) {
        attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, tell);
        attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, hear);
    } else if (rank == 1) {
        MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        usleep(micros);
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
    }
}
