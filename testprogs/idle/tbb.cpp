// TBB's workers have run a loop.
#include "idle.h"

#include <tbb/parallel_for.h>
#include <unistd.h>

static void prepare() {
    tbb::parallel_for(0, 16, [](int) { usleep(1000); });
}
