/* One rank waits for something before MPI_Init, and the others for it
 * inside.
 *
 * Expect: stalled stuck-in-init 2
 */
static void prepare(void);
#define BEFORE_INIT prepare
#include "corpus.h"

static void prepare(void) {
    const char *me = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    if (healthy)
        return;
    puts("ready");
    fflush(stdout);
    if (me && atoi(me) == 2)
        pause(); /* HERE */
}

static void step(void) {
    MPI_Barrier(WORLD);
}
