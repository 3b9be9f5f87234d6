/* Still: the signal is that of a child's end. */
#define SIGNAL SIGCHLD
#include "handler.h"

static void arm(void) {
    if (rank == 0)
        slow_pipe();
}
