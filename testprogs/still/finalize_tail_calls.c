/* Still: two callbacks inside MPI_Finalize, which at -O2 leave no frames. */
#include "attribute.h"

ON_DELETE(nap) { return usleep(rank == 0 ? micros : 0); }
ON_DELETE(meet) { return MPI_Barrier(WORLD); }

static void scenario(void) {
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, meet);
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, nap);
}
