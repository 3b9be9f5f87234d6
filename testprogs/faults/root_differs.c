/* Each rank names another root for a broadcast.
 *
 * Expect: deadlock collective-mismatch 0-3
 */
#include "corpus.h"

static void step(void) {
    static int table[16];
    table[0] = rank;
    MPI_Bcast(table, 16, MPI_INT, healthy ? 1 : (rank + 1) % size, WORLD); /* HERE */
    expect(table[0], 1);
}
