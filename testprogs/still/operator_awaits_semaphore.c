/* Still: the operator waits on a futex, as MPI's own waits can, and at -O2 leaves no frame. */
#include "operator.h"

#include <semaphore.h>

static void slow(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    static sem_t never;
    sem_init(&never, 0, 0);
    sem_timedwait(&never, &end);
}
