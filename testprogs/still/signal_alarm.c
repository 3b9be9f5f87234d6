/* Still: the signal comes from setitimer, which the kernel does not show. */
#define SIGNAL SIGALRM
#include "handler.h"

static void arm(void) {
    if (rank == 0)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {micros / 1000000, micros % 1000000}}, NULL);
}
