/* Still: the C library's timer thread sends the awaited message. */
#include "still.h"

static void fire(union sigval unused) {
    (void)unused;
    release();
}

static void scenario(void) {
    if (rank == 0)
        start_timer(&(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = fire});
    circle();
    usleep(20000); /* lets that thread's MPI_Send return */
}
