/* Still: a third rank sends the signal.
 *
 * Ranks: 3
 */
#define SIGNAL SIGUSR2
#include "handler.h"

static void arm(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
    if (rank == 2) {
        usleep(micros);
        kill(pid, SIGNAL);
    }
}
