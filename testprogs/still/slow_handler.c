/* Still: a signal handler sleeps inside rank 0's MPI_Recv, whose message has been sent.
 * At -O2 it leaves no frame, and by then the signal has no handler any more. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

static void nap(int signal) {
    (void)signal;
    usleep(micros);
}

static void scenario(void) {
    int in;
    if (rank == 0) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = nap, .sa_flags = SA_RESETHAND}, NULL);
        ualarm(30000, 0);
        MPI_Recv(&in, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        release();
    } else {
        usleep(80000);
        MPI_Send(&token, 1, MPI_INT, 0, 1, WORLD);
    }
    circle();
}
