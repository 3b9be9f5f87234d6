/* Still: a thread computes, and then sends. */
#include "still.h"

static void *helper(void *unused) {
    while (!over())
        continue;
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
