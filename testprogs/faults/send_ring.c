/* A ring of standard sends, which worked until the messages grew to 1 MiB.
 *
 * Expect: deadlock cycle 0-3
 */
#include "corpus.h"

static void step(void) {
    static char out[1 << 20], in[1 << 20];
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    memset(out, rank, sizeof out);
    if (healthy) {
        MPI_Sendrecv(out, sizeof out, MPI_BYTE, right, 7, in, sizeof in, MPI_BYTE, left, 7, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(out, sizeof out, MPI_BYTE, right, 7, WORLD); /* HERE */
        MPI_Recv(in, sizeof in, MPI_BYTE, left, 7, WORLD, MPI_STATUS_IGNORE);
    }
    expect(in[sizeof in - 1], left);
}
