/* Still: the signal says that a pipe has input. */
#define SIGNAL SIGIO
#include "handler.h"

#include <fcntl.h>

static void arm(void) {
    if (rank == 0) {
        int file = fileno(slow_pipe());
        check(fcntl(file, F_SETOWN, getpid()) == 0 && fcntl(file, F_SETFL, O_ASYNC) == 0);
    }
}
