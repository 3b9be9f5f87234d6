/* One rank is stopped by a signal.
 *
 * Expect: stalled straggler 1
 */
#include "corpus.h"

#include <signal.h>

static void step(void) {
    if (rank == 1)
        raise(healthy ? SIGCONT : SIGSTOP); /* HERE */
    MPI_Barrier(WORLD);
}
