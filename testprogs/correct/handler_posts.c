/* An idle service. A signal from outside wakes rank 0's control thread, which tells all ranks to stop. */
#include "correct.h"

#include <semaphore.h>

static sem_t wake;

static void post(int number) {
    (void)number;
    sem_post(&wake);
}

static void *control(void *unused) {
    while (sem_wait(&wake) != 0)
        continue;
    send_to_all();
    return unused;
}

int main(void) {
    pthread_t thread;
    start(MPI_THREAD_MULTIPLE);
    sem_init(&wake, 0, 0);
    signal(SIGUSR1, post);
    if (rank == 0)
        pthread_create(&thread, NULL, control, NULL);
    ready();
    receive_from(0);
    if (rank == 0)
        pthread_join(thread, NULL);
    return finish();
}
