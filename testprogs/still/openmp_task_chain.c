/* Still: each tiny OpenMP task makes the next, so a worker is mostly seen in the run-time.
 *
 * Flags: -fopenmp
 * Env: OMP_WAIT_POLICY=active
 */
#include "still.h"

static void next(unsigned count) {
    if (count % 4096 == 0 && over()) {
        release();
        return;
    }
#pragma omp task
    next(count + 1);
}

static void scenario(void) {
    if (rank != 0) {
        circle();
        return;
    }
#pragma omp parallel num_threads(2)
#pragma omp master
    {
        next(1);
        circle();
    }
}
