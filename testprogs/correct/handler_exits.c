/* A rank with one thread serves until it is told to stop. The handler itself saves the state and exits.
 * With -DBY_NAME or -DBY_POINTER, no call in the code shows that it is installed. */
#include "correct.h"

#include <dlfcn.h>

typedef sighandler_t (*installer)(int, sighandler_t);

static void save(int number) {
    (void)number;
    say("state saved");
    _exit(0);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
#if defined BY_NAME
    ((installer)dlsym(RTLD_DEFAULT, "signal"))(SIGUSR1, save);
#elif defined BY_POINTER
    static volatile installer install = signal;
    signal(SIGPIPE, SIG_IGN);
    install(SIGUSR1, save);
#else
    signal(SIGUSR1, save);
#endif
    ready();
    receive_from(MPI_ANY_SOURCE);
    return finish();
}
