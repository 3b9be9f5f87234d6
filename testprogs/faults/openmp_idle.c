/* A hybrid job in which pairs of ranks both send first: one of each pair
 * inside a parallel region, the other after it. The OpenMP workers are idle.
 *
 * Expect: deadlock cycle 0-3
 * Flags: -fopenmp
 */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "corpus.h"

static void exchange(void) {
    int in = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    if (healthy)
        MPI_Irecv(&in, 1, MPI_INT, rank ^ 1, 0, WORLD, &request);
    MPI_Ssend(&rank, 1, MPI_INT, rank ^ 1, 0, WORLD); /* HERE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(in, rank ^ 1);
}

static void step(void) {
    int sum = 0;
    #pragma omp parallel num_threads(3) reduction(+ : sum)
    {
        sum += 1;
    #pragma omp master
        if (rank % 2 == 0)
            exchange();
    #pragma omp barrier
    }
    if (rank % 2 == 1)
        exchange();
    expect(sum, 3);
}
