/* Still: a callback inside MPI_Finalize writes a checkpoint and then meets the other
 * ranks, as parallel HDF5 does when it closes its files. */
#include "attribute.h"

ON_DELETE(flush) {
    if (rank == 0)
        usleep(micros);
    check(MPI_Barrier(WORLD) == MPI_SUCCESS);
    return MPI_SUCCESS;
}

static void scenario(void) { attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, flush); }
