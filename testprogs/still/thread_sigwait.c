/* Still: a thread takes a timer's signal with sigwait, so that there is no handler. */
#include "still.h"

#include <sys/syscall.h>

static void *helper(void *unused) {
    int got;
    sigset_t set;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = syscall(SYS_gettid);
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    start_timer(&event);
    sigwait(&set, &got);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
