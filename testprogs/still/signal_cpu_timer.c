/* Still: the signal comes once the rank has spun for long enough. */
#define SIGNAL SIGPROF
#include "handler.h"

static void arm(void) {
    if (rank == 0)
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {micros / 1000000, micros % 1000000}}, NULL);
}
