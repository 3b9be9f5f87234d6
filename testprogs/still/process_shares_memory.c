/* Still: a thread sleeps on a private semaphore, and another process that runs in the rank's memory posts it. */
#include "still.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

static sem_t posted;

static int post_later(void *unused) {
    struct timespec wait = span();
    (void)unused;
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &wait, NULL);
    return sem_post(&posted);
}

static void *send_when_posted(void *unused) {
    while (sem_wait(&posted) != 0)
        continue;
    release();
    return unused;
}

static void scenario(void) {
    static _Alignas(16) char stack[1 << 16];
    sem_init(&posted, 0, 0);
    if (rank == 0)
        check(clone(post_later, stack + sizeof stack, CLONE_VM, NULL) > 0);
    circle_with_thread(send_when_posted);
}
