/* Still: a child process sends the signal. */
#define SIGNAL SIGUSR1
#include "handler.h"

static void arm(void) {
    if (rank == 0 && fork() == 0) {
        usleep(micros);
        _exit(kill(getppid(), SIGNAL));
    }
}
