/* A manager awaits one more result from any source than its workers send.
 *
 * Expect: deadlock missing-participant 1-3
 */
#include "corpus.h"

static void step(void) {
    int sum = 0, result;
    if (rank > 0) {
        MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
        return;
    }
    for (int i = healthy; i < size; i++) {
        MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); /* HERE */
        sum += result;
    }
    expect(sum, 6);
}
