/* Still: a task that was handed to a TBB worker sleeps, and then sends.
 *
 * Flags: -ltbb
 */
#include "still.h"

#include <tbb/task_arena.h>

static void scenario() {
    static tbb::task_arena arena(2);
    if (rank == 0)
        arena.enqueue([] {
            usleep(micros);
            release();
        });
    circle();
    usleep(20000); // lets that task's MPI_Send return
}
