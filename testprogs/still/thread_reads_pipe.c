/* Still: a thread reads what a child process writes late. */
#include "still.h"

static void *helper(void *unused) {
    check(fgetc(slow_pipe()) == 'g');
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
