/* Every rank sends synchronously to the next before it receives.
 *
 * Expect: deadlock cycle 0-3
 */
#include "corpus.h"

#ifndef COUNT
#define COUNT 1
#endif

static void step(void) {
    static int out[COUNT], in[COUNT];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int receive_first = healthy && rank == 0;
    out[COUNT - 1] = rank;
    if (receive_first)
        MPI_Recv(in, COUNT, MPI_INT, previous, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Ssend(out, COUNT, MPI_INT, next, 7, WORLD); /* HERE */
    if (!receive_first)
        MPI_Recv(in, COUNT, MPI_INT, previous, 7, WORLD, MPI_STATUS_IGNORE);
    expect(in[COUNT - 1], previous);
}
