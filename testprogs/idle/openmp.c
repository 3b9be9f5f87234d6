/* The workers have been through a parallel region. With -DIN_REGION they are still in it. */
#include "idle.h"

static void prepare(void) {
    static volatile int visits;
#pragma omp parallel num_threads(2)
    {
        visits = 1;
#ifdef IN_REGION
#pragma omp master
        hang();
#endif
    }
    (void)visits;
}
