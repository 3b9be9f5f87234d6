/* Counts the signals that it gets, until the file "go" is there. It needs no MPI and no launcher. */
#include "correct.h"

static volatile sig_atomic_t got[NSIG];

static void count(int number) {
    got[number]++;
    say("got a signal");
}

int main(void) {
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGALRM, SIGRTMIN + 2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        signal(numbers[i], count);
    size = 1;
    say("ready");
    await_go();
    for (int number = 1; number < NSIG; number++)
        if (got[number])
            printf("signal %d came %d times\n", number, got[number]);
    return 0;
}
