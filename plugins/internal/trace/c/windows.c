/* Wraps the calls that make windows, and open and close their epochs. */
#include "checks.h"

static int made_window(int result, struct call *call, MPI_Comm comm, const MPI_Win *win, MPI_Aint size, MPI_Aint unit) {
    if (result == MPI_SUCCESS && call) {
        derive(WINDOW, HANDLE(*win), living(COMM, HANDLE(comm)));
        if (checking) {
            made_handle(WINDOW_HANDLE, HANDLE(*win), origin_of(call));
            learn_window(*win, comm, size, unit);
        }
    }
    return leave(call, result);
}

#define MAKING(name, c, allocates, ...)                                                                                \
    struct call *call = enter_collective(ORIGIN(name), COMM, HANDLE(comm), ROOTED_AT(NO_ROOT));                        \
    if (checking && call)                                                                                              \
        check_window_memory(call, base, size, unit, allocates);                                                        \
    return made_window(REAL(name##c)(__VA_ARGS__), call, comm, win, size, unit > 0 ? unit : 1);

#define WINDOWS(c, Unit)                                                                                               \
    WRAP(Win_create##c, void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win *win) {            \
        MAKING(Win_create, c, 0, base, size, unit, info, comm, win)                                                    \
    }                                                                                                                  \
    WRAP(Win_allocate##c, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win) {          \
        MAKING(Win_allocate, c, 1, size, unit, info, comm, base, win)                                                  \
    }                                                                                                                  \
    WRAP(Win_allocate_shared##c, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win) {   \
        MAKING(Win_allocate_shared, c, 1, size, unit, info, comm, base, win)                                           \
    }

WINDOWS(, int)
LARGE_COUNTS(WINDOWS(_c, MPI_Aint))

WRAP(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win) {
    struct call *call = enter_collective(ORIGIN(Win_create_dynamic), COMM, HANDLE(comm), ROOTED_AT(NO_ROOT));
    return made_window(REAL(Win_create_dynamic)(info, comm, win), call, comm, win, 0, 0);
}

/* The epochs of a window that is gone are not read. */
WRAP(Win_free, MPI_Win *win) {
    uint64_t handle = win ? HANDLE(*win) : 0;
    struct call *call = enter_collective(ORIGIN(Win_free), WINDOW, handle, ROOTED_AT(NO_ROOT));
    struct object *object = living(WINDOW, handle);
    uint32_t born = object ? object->born : 0;
    if (checking && call) {
        check_epochs(handle);
        freed_handle(WINDOW_HANDLE, handle);
        forget_window();
    }
    int result = REAL(Win_free)(win);
    if (result == MPI_SUCCESS && object && LOAD(object->born) == born)
        bury(WINDOW, handle);
    return leave(call, result);
}

static struct call *enter_window(struct origin origin, MPI_Win win, int target) {
    struct call call = call_from(origin, WINDOW_CALL, HANDLE(win), target < 0 ? NOBODY : target);
    call.flags = ON_WINDOW;
    return origin.site ? enter(call) : NULL;
}

static void close_epoch(uint64_t win, uint64_t part) {
    struct request *row = find_row(REQUEST_TABLE, win, part);
    if (row)
        STORE(row->call.state, with_status(row->call.state, UNUSED));
}

/* Any other epoch shows that the last fence started none. */
static struct call *open_epoch(struct call *call, uint64_t part, int flags, MPI_Group group) {
    if (call) {
        if (checking && part != FENCE)
            check_opening(call, part);
        learn_group(group);
        struct call epoch = *call;
        epoch.kind = EPOCH;
        epoch.flags |= flags | OPENING;
        epoch.type = HANDLE(group);
        epoch.generation = pdbg_trace.generation;
        close_epoch(call->comm, FENCE);
        remember(call->comm, part, &epoch, LIVE);
    }
    return call;
}

static int opened(struct call *call, uint64_t part, int result) {
    struct request *row = call ? find_row(REQUEST_TABLE, call->comm, part) : NULL;
    if (row && result == MPI_SUCCESS)
        row->call.flags &= ~OPENING;
    else if (row)
        close_epoch(call->comm, part);
    return leave(call, result);
}

#define OPENING_CALL(name, target, part, flags, group, ...)                                                            \
    struct call *call = open_epoch(enter_window(ORIGIN(name), win, target), part, flags, group);                       \
    return opened(call, part, REAL(name)(__VA_ARGS__));

/* Once an epoch is over, another thread may open the next in its row. */
#define CLOSING_CALL(name, target, part, ...)                                                                          \
    struct call *call = enter_window(ORIGIN(name), win, target);                                                       \
    struct request *row = find_row(REQUEST_TABLE, HANDLE(win), part);                                                  \
    uint32_t state = row ? LOAD(row->call.state) : UNUSED;                                                             \
    int result = REAL(name)(__VA_ARGS__);                                                                              \
    if (row && result == MPI_SUCCESS)                                                                                  \
        change(&row->call, state, with_status(state, UNUSED));                                                         \
    return leave(call, result);

WRAP(Win_lock, int type, int target, int promise, MPI_Win win) {
    OPENING_CALL(Win_lock, target, LOCK_OF(target), type == MPI_LOCK_EXCLUSIVE ? EXCLUSIVE : 0, 0, type, target, promise, win)
}
WRAP(Win_lock_all, int promise, MPI_Win win) { OPENING_CALL(Win_lock_all, NOBODY, LOCK_ALL, 0, 0, promise, win) }
WRAP(Win_start, MPI_Group group, int promise, MPI_Win win) { OPENING_CALL(Win_start, NOBODY, ACCESS, 0, group, group, promise, win) }
WRAP(Win_post, MPI_Group group, int promise, MPI_Win win) { OPENING_CALL(Win_post, NOBODY, EXPOSURE, 0, group, group, promise, win) }
WRAP(Win_unlock, int target, MPI_Win win) { CLOSING_CALL(Win_unlock, target, LOCK_OF(target), target, win) }
WRAP(Win_unlock_all, MPI_Win win) { CLOSING_CALL(Win_unlock_all, NOBODY, LOCK_ALL, win) }
WRAP(Win_complete, MPI_Win win) { CLOSING_CALL(Win_complete, NOBODY, ACCESS, win) }
WRAP(Win_wait, MPI_Win win) { CLOSING_CALL(Win_wait, NOBODY, EXPOSURE, win) }

WRAP(Win_test, MPI_Win win, int *flag) {
    int result = REAL(Win_test)(win, flag);
    if (result == MPI_SUCCESS && *flag)
        close_epoch(HANDLE(win), EXPOSURE);
    return result;
}

WRAP(Win_fence, int promise, MPI_Win win) {
    struct call *call = enter_collective(ORIGIN(Win_fence), WINDOW, HANDLE(win), ROOTED_AT(NO_ROOT));
    if (checking && call)
        check_fence(call, promise);
    int result = REAL(Win_fence)(promise, win);
    if (result != MPI_SUCCESS)
        return leave(call, result);
    close_epoch(HANDLE(win), UNFENCED);
    if (!(promise & MPI_MODE_NOSUCCEED))
        return opened(open_epoch(call, FENCE, 0, 0), FENCE, result);
    close_epoch(HANDLE(win), FENCE);
    return leave(call, result);
}
