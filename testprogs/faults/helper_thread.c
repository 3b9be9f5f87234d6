/* Ranks 0 and 1 wait on each other, but another thread of rank 0 is at work
 * and would send afterwards.
 *
 * Expect: stalled straggler 0
 * Flags: -pthread
 */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "corpus.h"

#include <pthread.h>

static void *produce(void *unused) {
    int product = 17;
    COMPUTE(); /* HERE */
    MPI_Send(&product, 1, MPI_INT, 1, 0, WORLD);
    return unused;
}

static void step(void) {
    int token = 0;
    pthread_t helper;
    if (rank == 0) {
        pthread_create(&helper, NULL, produce, NULL);
        MPI_Recv(&token, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        pthread_join(helper, NULL);
        expect(token, 17);
    } else if (rank == 1) {
        MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&token, 1, MPI_INT, 0, 1, WORLD);
    }
}
