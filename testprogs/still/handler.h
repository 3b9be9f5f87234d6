/* A thread sleeps on a semaphore with no time limit, and only a signal handler
 * posts it. The program says in arm() how the signal comes. */
#include "still.h"

#include <semaphore.h>

static sem_t posted;

static void arm(void);

static void post(int signal) {
    (void)signal;
    sem_post(&posted);
}

static void *send_when_posted(void *unused) {
    while (sem_wait(&posted) != 0)
        continue;
    release();
    return unused;
}

static void scenario(void) {
    sem_init(&posted, 0, 0);
    if (rank == 0)
        signal(SIGNAL, post);
    arm();
    circle_with_thread(send_when_posted);
}
