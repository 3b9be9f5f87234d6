/* Still: each thread only starts the next and ends, so a list of threads is soon out of date. */
#include "still.h"

static void *relay(void *unused) {
    pthread_t next;
    pthread_detach(pthread_self());
    if (over())
        release();
    else
        check(pthread_create(&next, NULL, relay, NULL) == 0);
    return unused;
}

static void scenario(void) {
    if (rank == 0)
        pthread_create(&(pthread_t){0}, NULL, relay, NULL);
    circle();
    usleep(20000); /* lets the last thread's MPI_Send return */
}
