/* Still: an OpenMP task reads a slow pipe, and at -O2 shows no frame of the program.
 *
 * Flags: -fopenmp
 */
#include "still.h"

static char line[8];
static FILE *slow;

static void scenario(void) {
    if (rank != 0) {
        circle();
        return;
    }
    slow = slow_pipe();
#pragma omp parallel num_threads(2)
#pragma omp master
    {
#pragma omp task depend(out : line)
        fgets(line, sizeof line, slow);
#pragma omp task depend(in : line)
        release();
        circle();
    }
}
