/* No work ever comes. A watchdog, which calls no MPI, then saves the state and ends the rank.
 * With the argument "one", only rank 0 has a watchdog, which ends the job, and the other
 * ranks wait for each other. */
#include "correct.h"

static int only_one;

static void *watchdog(void *unused) {
    await_go();
    say("state saved");
    if (only_one)
        MPI_Abort(WORLD, 0);
    usleep(300000); /* for the others to save theirs */
    _exit(0);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    only_one = argc > 1 && !strcmp(argv[1], "one");
    start(only_one ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED);
    if (!only_one || rank == 0)
        pthread_create(&thread, NULL, watchdog, NULL);
    ready();
    receive_from(only_one ? 1 + rank % 2 : MPI_ANY_SOURCE);
    return finish();
}
