/* Still: the operator computes in the C library, and at -O2 leaves no frame. It searches
 * an array whose elements are all the same one, for about as long as it should. */
#include "operator.h"

#include <search.h>
#include <string.h>

static void slow(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    static size_t elements = 1 << 21;
    static void *(*volatile search)(const void *, const void *, size_t *, size_t, __compar_fn_t) = lfind;
    double start = MPI_Wtime();
    search("a", "b", &elements, 0, (__compar_fn_t)strcmp);
    elements *= micros / 1e6 / (MPI_Wtime() - start);
    search("a", "b", &elements, 0, (__compar_fn_t)strcmp);
}
