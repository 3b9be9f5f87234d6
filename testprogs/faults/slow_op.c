/* A reduction operator does not return on one rank, while all are inside the
 * reduction.
 *
 * Expect: stalled straggler 2
 */
#include "corpus.h"

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)count, (void)type;
    if (rank == 2)
        COMPUTE(); /* HERE */
    *(int *)inout += *(int *)in;
}

static void step(void) {
    int sum = 0;
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, op, WORLD);
    MPI_Barrier(WORLD);
    MPI_Op_free(&op);
    expect(sum, 6);
}
