/* Still: a thread waits for a child process to end. */
#include "still.h"

#include <sys/wait.h>

static void *helper(void *unused) {
    slow_pipe();
    check(wait(NULL) > 0);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
