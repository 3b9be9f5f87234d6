/* Still: the OpenMP worker is truly idle, until a timer fulfils a task's event.
 *
 * Flags: -fopenmp
 */
#include "still.h"

#include <omp.h>

static omp_event_handle_t pending;

static void fire(union sigval unused) {
    (void)unused;
    omp_fulfill_event(pending);
}

static void scenario(void) {
    if (rank != 0) {
        circle();
        return;
    }
#pragma omp parallel num_threads(2)
#pragma omp master
    {
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : token)
        token = 1;
        pending = event;
        start_timer(&(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = fire});
#pragma omp task depend(in : token)
        release();
        circle();
    }
}
