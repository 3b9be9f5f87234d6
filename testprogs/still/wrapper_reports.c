/* Still: a profiling layer takes its time in MPI_Finalize, and then sends to a rank that waits. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

__attribute__((noinline)) int MPI_Finalize(void) {
    if (rank == 0) {
        usleep(micros);
        release();
    }
    return PMPI_Finalize();
}

static void scenario(void) {
    if (rank == 1)
        MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}
