/* As handler_exits.c, but a library installs the handler, and calls the program's function from it. */
#include "correct.h"

/* PETSc's headers are not needed for these. */
int PetscInitializeNoArguments(void);
int PetscPushSignalHandler(int (*handler)(int, void *), void *context);

static int save(int number, void *context) {
    (void)number, (void)context;
    say("state saved");
    _exit(0);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    PetscInitializeNoArguments();
    PetscPushSignalHandler(save, NULL);
    ready();
    receive_from(MPI_ANY_SOURCE);
    return finish();
}
