/* Checks windows: their memory, and the order of their epochs. */
#include "checks.h"

#include <stdlib.h>

struct window_checks {
    /* The last fence. It has no name before the first, and once it has promised to open nothing. */
    struct call fence;
    /* The call that opened another epoch since that fence, if any. */
    struct call opening;
    int fences;
    int fence_only_opens; /* since there was nothing that it could end */
    int lock_was_used;
    int members; /* 1 if all are alike, and 0 in a dynamic window */
    struct target targets[];
};

static int64_t windows;

int has_windows(void) { return windows > 0; }

void learn_window(MPI_Win win, MPI_Comm comm, MPI_Aint size, MPI_Aint unit) {
    const struct object *home = living(COMM, HANDLE(comm));
    struct object *window = living(WINDOW, HANDLE(win));
    int members = home && unit && is_checked(home) ? size_of_comm(home) : 0, alike = 1;
    struct window_checks *checks = calloc(1, sizeof *checks + (size_t)members * sizeof(struct target)), *smaller;
    add(&windows, 1);
    if (!checks)
        return;
    if (members && REAL(Allgather)(&(struct target){size, unit}, 2, MPI_INT64_T, checks->targets, 2, MPI_INT64_T, comm) == MPI_SUCCESS) {
        for (int i = 0; i < members; i++)
            alike &= checks->targets[i].size == size && checks->targets[i].unit == unit;
        checks->members = alike ? 1 : members;
        if (alike && (smaller = realloc(checks, sizeof *checks + sizeof(struct target))))
            checks = smaller;
    }
    free(window ? __atomic_exchange_n(&window->window, checks, __ATOMIC_ACQ_REL) : checks);
}

void forget_window(void) { add(&windows, -1); }

static struct window_checks *checks_of(uint64_t win) {
    const struct object *window = living(WINDOW, win);
    return window ? window->window : NULL;
}

const struct target *target_of(const struct object *window, int member) {
    const struct window_checks *checks = window->window;
    return checks && checks->members ? &checks->targets[checks->members == 1 ? 0 : member] : NULL;
}

void check_window_memory(const struct call *call, const void *base, MPI_Aint size, MPI_Aint unit, int allocates) {
    struct call memory = *call;
    if (size < 0)
        forbid(call, "negative-size", size);
    else if (unit <= 0)
        forbid(call, "displacement-unit", unit);
    else if (!allocates)
        set_data(&memory, base, size, MPI_BYTE), check_buffer(&memory);
}

static const struct call *live_epoch(uint64_t win, uint64_t part) {
    const struct request *row = find_row(REQUEST_TABLE, win, part);
    const struct object *window = living(WINDOW, win);
    return row && window && (row->call.state & STATUS) == LIVE && row->call.generation >= window->born ? &row->call : NULL;
}

static void notice_mixed(const struct call *opening, const struct call *other) {
    notice_with(MIXED_EPOCHS, opening, (struct particulars){.other = other});
}

/* A fence opens an epoch only if transfers and another fence follow it. So a lock may follow
 * a fence that has ended an epoch, but not one that had none to end. */
void check_fence(const struct call *call, int promise) {
    struct window_checks *w = checks_of(call->comm);
    const struct call *transfer = live_epoch(call->comm, UNFENCED);
    if (!w)
        return;
    if (transfer && (promise & MPI_MODE_NOPRECEDE))
        notice_with(FORBIDDEN, call, (struct particulars){.text = "broken-promise", .other = transfer});
    if (w->fence.name && w->fence_only_opens && w->lock_was_used && !(promise & MPI_MODE_NOPRECEDE))
        notice_mixed(&w->opening, &w->fence);
    w->fence_only_opens = (promise & MPI_MODE_NOPRECEDE) || (w->fences == 0 && !w->opening.name);
    w->fences++;
    w->fence = *call;
    if (promise & MPI_MODE_NOSUCCEED)
        w->fence.name = NULL;
    w->opening.name = NULL;
    w->lock_was_used = 0;
}

void check_opening(const struct call *call, uint64_t part) {
    struct window_checks *w = checks_of(call->comm);
    if (!w || part == EXPOSURE || (part >= LOCK && call->peer == NOBODY))
        return;
    lock_checks();
    w->opening = *call;
    unlock_checks();
    if (w->fence.name && live_epoch(call->comm, UNFENCED))
        notice_mixed(call, &w->fence);
}

void check_access(const struct call *transfer) {
    uint64_t win = transfer->comm;
    struct window_checks *w = checks_of(win);
    if (!w || pdbg_trace.dropped)
        return;
    if (live_epoch(win, LOCK_ALL) || live_epoch(win, ACCESS) || live_epoch(win, LOCK_OF(transfer->peer))) {
        w->lock_was_used = 1;
        return;
    }
    if (!w->fence.name) {
        notice(NO_EPOCH, transfer, "");
        return;
    }
    if (w->opening.name)
        notice_mixed(&w->opening, &w->fence);
    struct request *row = live_epoch(win, UNFENCED) ? NULL : row_for(REQUEST_TABLE, win, UNFENCED);
    if (row) {
        struct call epoch = *transfer;
        epoch.kind = EPOCH;
        epoch.type = 0;
        publish(&row->call, epoch, LIVE);
    }
}

void check_epochs(uint64_t win) {
    const struct request *rows = pdbg_trace.requests.rows;
    const struct object *window = living(WINDOW, win);
    for (uint64_t i = 1; window && i < LOAD(pdbg_trace.requests.used); i++) {
        const struct call *call = &rows[i].call;
        if (rows[i].node.handle == win && rows[i].node.part != FENCE && call->kind == EPOCH && (call->state & STATUS) == LIVE &&
            call->generation >= window->born)
            notice(LEFT_OPEN, call, "MPI_Win_free");
    }
}
