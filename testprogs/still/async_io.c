/* Still: the completion function of an asynchronous read sends the awaited message. */
#include "still.h"

#include <aio.h>

static void done(union sigval unused) {
    (void)unused;
    release();
}

static void scenario(void) {
    static char line[8];
    static struct aiocb request = {.aio_buf = line, .aio_nbytes = sizeof line};
    if (rank == 0) {
        request.aio_fildes = fileno(slow_pipe());
        request.aio_sigevent = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = done};
        check(aio_read(&request) == 0);
    }
    circle();
    usleep(20000); /* lets that thread's MPI_Send return */
}
