/* Wraps the start and the end of MPI. */
#include "trace.h"

#include <stdio.h>
#include <string.h>

static void learn_library(void) {
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int level = MPI_THREAD_MULTIPLE, length, rank = 0;
    REAL(Comm_rank)(MPI_COMM_WORLD, &rank);
    pdbg_trace.rank = rank;
    REAL(Query_thread)(&level);
    for (int i = 0; i < 4; i++)
        if (level == levels[i])
            pdbg_trace.thread_level = i;
    threaded = level == MPI_THREAD_MULTIPLE;
    REAL(Get_library_version)(version, &length);
    snprintf(pdbg_trace.library, NAME, "%.*s", (int)strcspn(version, ",\n"), version);
}

static int initialized(int result, uint32_t before) {
    if (result != MPI_SUCCESS || before != BEFORE_INIT) {
        STORE(pdbg_trace.phase, before);
        return result;
    }
    learn_library();
    learn_world();
    STORE(pdbg_trace.phase, INITIALIZED);
    expect_watcher();
    pdbg_hold();
    return result;
}

/* One of the two may call the other. */
#define INITIALIZING_BY(call)                                                                                          \
    uint32_t before = __atomic_exchange_n(&pdbg_trace.phase, INITIALIZING, __ATOMIC_ACQ_REL);                          \
    return initialized(call, before);

WRAP(Init, int *argc, char ***argv) { INITIALIZING_BY(REAL(Init)(argc, argv)) }
WRAP(Init_thread, int *argc, char ***argv, int required, int *provided) {
    INITIALIZING_BY(REAL(Init_thread)(argc, argv, required, provided))
}

WRAP(Finalize, void) {
    uint32_t before = __atomic_exchange_n(&pdbg_trace.phase, FINALIZING, __ATOMIC_ACQ_REL);
    await_watcher();
    forget_world();
    int result = REAL(Finalize)();
    STORE(pdbg_trace.phase, result == MPI_SUCCESS ? FINALIZED : before);
    return result;
}
