/* Still: rank 0 polls for a message, and sends first if that takes too long. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

static void scenario(void) {
    if (rank == 0) {
        for (int there = 0; !there && !over();)
            MPI_Iprobe(1, 0, WORLD, &there, MPI_STATUS_IGNORE);
        release();
    }
    circle();
}
