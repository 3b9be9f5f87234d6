/* Still: two threads keep waking each other, so that each is mostly asleep with no time limit. */
#include "still.h"

#include <semaphore.h>

static sem_t turn[2];

static void *echo(void *unused) {
    for (;;) {
        sem_wait(&turn[1]);
        sem_post(&turn[0]);
    }
    return unused;
}

static void *helper(void *unused) {
    sem_init(&turn[0], 0, 0);
    sem_init(&turn[1], 0, 0);
    pthread_create(&(pthread_t){0}, NULL, echo, NULL);
    while (!over()) {
        sem_post(&turn[1]);
        sem_wait(&turn[0]);
    }
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
