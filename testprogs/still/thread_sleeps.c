/* Still: a thread sleeps, and then sends. */
#include "still.h"

static void *helper(void *unused) {
    usleep(micros);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
