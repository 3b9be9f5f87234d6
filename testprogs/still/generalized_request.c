/* Still: rank 0 waits for a message or a generalized request, which a timer completes. */
#include "still.h"

static MPI_Request work;

static int query(void *state, MPI_Status *status) {
    (void)state;
    return MPI_Status_set_cancelled(status, 0);
}

static int discard(void *state) { return state != NULL; }
static int cancel(void *state, int complete) { return state != NULL && complete; }

static void *complete_late(void *unused) {
    usleep(micros);
    MPI_Grequest_complete(work);
    return unused;
}

static void scenario(void) {
    int in, which;
    pthread_t thread;
    MPI_Request requests[2];
    if (rank != 0) {
        circle();
        return;
    }
    MPI_Irecv(&in, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    MPI_Grequest_start(query, discard, cancel, NULL, &work);
    requests[1] = work;
    pthread_create(&thread, NULL, complete_late, NULL);
    MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
    release();
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}
