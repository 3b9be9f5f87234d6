/* Wraps the start and the end of MPI. */
#include "checks.h"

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

#ifdef OPEN_MPI
/* Its own state tells pdbg when the callbacks are over. */
static void follow_callbacks(void) {}
#else
static int last_callback(MPI_Comm comm, int key, void *value, void *state) {
    static int calls;
    (void)comm, (void)key, (void)value, (void)state;
    if (++calls == 2)
        STORE(pdbg_trace.past_callbacks, 1);
    return MPI_SUCCESS;
}

/* MPI_Finalize deletes the attributes of these two communicators, the newest
 * first. So the callbacks of these attributes follow all of the program's. */
static void follow_callbacks(void) {
    int key;
    if (REAL(Comm_create_keyval)(MPI_COMM_NULL_COPY_FN, last_callback, &key, NULL) != MPI_SUCCESS)
        return;
    REAL(Comm_set_attr)(MPI_COMM_SELF, key, NULL);
    REAL(Comm_set_attr)(MPI_COMM_WORLD, key, NULL);
    REAL(Comm_free_keyval)(&key);
}
#endif

static int initialized(int result, uint32_t before) {
    if (result != MPI_SUCCESS || before != BEFORE_INIT) {
        STORE(pdbg_trace.phase, before);
        return result;
    }
    learn_library();
    call_roll();
    learn_world();
    if (checking)
        find_heap_library();
    follow_callbacks();
    follow_python();
    load_unwinder();
    STORE(pdbg_trace.phase, INITIALIZED);
    await_watcher(0);
    pdbg_hold();
    return result;
}

static uint32_t initializing(const void *caller) {
    uint32_t before = __atomic_exchange_n(&pdbg_trace.phase, INITIALIZING, __ATOMIC_ACQ_REL);
    start_watch_thread();
    find_layers(caller);
    if (before == BEFORE_INIT)
        announce_start();
    return before;
}

/* One of the two may call the other. */
#define INITIALIZING_BY(call)                                                                                          \
    uint32_t before = initializing(__builtin_return_address(0));                                                       \
    return initialized(call, before);

WRAP(Init, int *argc, char ***argv) { INITIALIZING_BY(REAL(Init)(argc, argv)) }
WRAP(Init_thread, int *argc, char ***argv, int required, int *provided) {
    INITIALIZING_BY(REAL(Init_thread)(argc, argv, required, provided))
}

WRAP(Finalize, void) {
    uint32_t before = __atomic_exchange_n(&pdbg_trace.phase, FINALIZING, __ATOMIC_ACQ_REL);
    await_watcher(1);
    forget_world();
    int result = REAL(Finalize)();
    STORE(pdbg_trace.phase, result == MPI_SUCCESS ? FINALIZED : before);
    return result;
}
