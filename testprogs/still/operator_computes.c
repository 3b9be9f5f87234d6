/* Still: the operator computes. */
#include "operator.h"

static void slow(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    while (!over())
        continue;
}
