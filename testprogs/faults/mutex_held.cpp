/* A rank locks a mutex that it holds already.
 *
 * Expect: stalled straggler 2
 * Flags: -pthread
 */
#include "corpus.h"

#include <mutex>

static void step() {
    static std::mutex log;
    std::unique_lock<std::mutex> outer(log);
    if (rank != 2 || healthy)
        outer.unlock();
    std::lock_guard<std::mutex> inner(log); // HERE
    MPI_Barrier(WORLD);
}
