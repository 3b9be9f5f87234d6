/* Still: a thread cancels the receive that the main thread waits on. */
#include "still.h"

static MPI_Request to_cancel;

static void *cancel_late(void *unused) {
    usleep(micros);
    MPI_Cancel(&to_cancel);
    return unused;
}

static void scenario(void) {
    if (rank == 0) {
        int never;
        pthread_t thread;
        MPI_Request request;
        MPI_Irecv(&never, 1, MPI_INT, 1, 9, WORLD, &request);
        to_cancel = request;
        pthread_create(&thread, NULL, cancel_late, NULL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
        release();
    }
    circle();
}
