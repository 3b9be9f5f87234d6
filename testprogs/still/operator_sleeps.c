/* Still: the operator sleeps, and at -O2 leaves no frame. */
#include "operator.h"

static void slow(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    usleep(micros);
}
