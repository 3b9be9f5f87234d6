/* Still: a callback sleeps inside MPI_Comm_free, which the other rank has left. */
#include "attribute.h"

ON_DELETE(nap) { return usleep(rank == 0 ? micros : 0); }

static void scenario(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    attach(copy, MPI_COMM_NULL_COPY_FN, nap);
    MPI_Comm_free(&copy);
    if (rank == 0)
        release();
    circle();
}
