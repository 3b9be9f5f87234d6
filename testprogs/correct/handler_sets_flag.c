/* The handler only sets a flag. But the signal goes to a thread that sleeps on that flag, and wakes it. */
#include "correct.h"

#include <linux/futex.h>
#include <sys/syscall.h>

static volatile sig_atomic_t asked;
static sigset_t request;

static void ask(int number) { asked = number; }

static void *control(void *unused) {
    pthread_sigmask(SIG_UNBLOCK, &request, NULL);
    while (!asked)
        syscall(SYS_futex, &asked, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
    send_to_all();
    return unused;
}

int main(void) {
    pthread_t thread;
    sigaddset(&request, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &request, NULL);
    start(MPI_THREAD_MULTIPLE);
    signal(SIGUSR1, ask);
    if (rank == 0)
        pthread_create(&thread, NULL, control, NULL);
    ready();
    receive_from(0);
    if (rank == 0)
        pthread_join(thread, NULL);
    return finish();
}
