/* Still: a POSIX timer sends a signal that usually comes from outside. */
#define SIGNAL SIGTERM
#include "handler.h"

static void arm(void) {
    if (rank == 0)
        start_timer(&(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGNAL});
}
