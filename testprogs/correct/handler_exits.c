/* A rank with one thread serves until it is told to stop. The handler itself saves the state and exits. */
#include "correct.h"

static void save(int number) {
    (void)number;
    say("state saved");
    _exit(0);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    signal(SIGUSR1, save);
    ready();
    receive_from(MPI_ANY_SOURCE);
    return finish();
}
