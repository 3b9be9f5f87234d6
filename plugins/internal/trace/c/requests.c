/* Follows requests from their start to the wait or the test that ends them. */
#include "checks.h"

#include <stdlib.h>

enum { FEW = 64 };

static struct request *requests(void) { return pdbg_trace.requests.rows; }

INLINE struct call *call_of(uint64_t handle, uint64_t part) {
    struct request *row = find_row(REQUEST_TABLE, handle, part);
    return row ? &row->call : NULL;
}

void check_start(struct call *row) {
    if (row->kind == RECEIVE)
        post_receive(row);
    own_buffer(row);
}

/* The wait or the test that ends a request. */
struct ending {
    struct origin origin;
    int ignores_status;
};

static COLD void check_end(const struct call *row, const struct call *call, const MPI_Status *status, const struct ending *by) {
    if (disown_buffer(row, call->state, 1)) {
        struct call wait = call_from(by ? by->origin : origin_of(call), NO_KIND, 0, NOBODY);
        notice_with(SEND_CHANGED, call, (struct particulars){.other = by && wait.site ? &wait : NULL});
    }
    if (call->kind == RECEIVE && !call->partitions && !(call->flags & CANCELLING))
        finish_receive(call, status, by && by->ignores_status);
    else if (call->kind != SEND || call->mode == SYNCHRONOUS)
        hear_from_anyone();
}

/* Ends a call that was live in the given state. Once MPI has freed a request,
 * another thread may be given its handle, and so its row, at any moment. */
static int finish_call(struct call *row, uint32_t state, const MPI_Status *status, const struct ending *by) {
    struct call call = *row;
    int cancelled = 0;
    if (!change(row, state, with_status(state, DONE)))
        return 0;
    if (UNLIKELY(checking))
        check_end(row, &call, status, by);
    if (UNLIKELY(call.flags & CANCELLING) && status)
        REAL(Test_cancelled)(status, &cancelled);
    if (UNLIKELY(cancelled) && !call.partitions) {
        count_messages(&call, call.kind, -1);
        call.name = "MPI_Cancel";
    } else if (is_wild(&call) && status) {
        resolve(&call, status);
    }
    note(call, DONE);
    return call.flags;
}

struct call *remember(uint64_t handle, uint64_t part, const struct call *call, uint32_t status) {
    struct request *row = row_for(REQUEST_TABLE, handle, part);
    me()->moves++;
    if (UNLIKELY(checking) && (call->flags & PERSISTENT))
        made_handle(REQUEST_HANDLE, handle, origin_of(call));
    if (UNLIKELY(!row))
        return NULL;
    /* Libraries give one handle to all the requests that finish at once. */
    uint32_t state = LOAD(row->call.state);
    if (part == REQUEST && (state & STATUS) == LIVE) {
        finish_call(&row->call, state, NULL, NULL);
        state = LOAD(row->call.state);
    }
    uint32_t turn = with_status(state, UNUSED) + TURN;
    if ((state & STATUS) != WRITING && change(&row->call, state, turn | WRITING))
        return publish(&row->call, *call, turn | status);
    if (part == REQUEST)
        note(*call, DONE);
    return NULL;
}

void remember_second_half(uint64_t handle, const struct call *call) {
    struct request *row = row_for(REQUEST_TABLE, handle, SECOND_HALF);
    struct call *first = call_of(handle, REQUEST);
    if (row && first)
        publish(&row->call, *call, first->state);
}

void keep_unplaced(const struct call *call) {
    struct table *ring = &pdbg_trace.unplaced;
    me(); /* which sets the tables up */
    if (ring->rows)
        publish((struct call *)ring->rows + __atomic_fetch_add(&ring->used, 1, __ATOMIC_RELAXED) % UNPLACED, *call, LIVE);
}

/* Returns the claim on a request, and notes if its status is needed. */
INLINE struct claim claim(MPI_Request request, int *needs_status) {
    struct request *row = find_row(REQUEST_TABLE, HANDLE(request), REQUEST);
    uint32_t state = row ? LOAD(row->call.state) : UNUSED;
    if ((state & STATUS) == LIVE) {
        *needs_status |= is_wild(&row->call) || (row->call.flags & CANCELLING);
        return (struct claim){(uint32_t)(row - requests()), state};
    }
    int inactive = (state & STATUS) == DONE && (row->call.flags & PERSISTENT);
    return (struct claim){inactive || request == MPI_REQUEST_NULL ? 0 : UNKNOWN_ROW, 0};
}

INLINE void finish(struct claim claim, const MPI_Status *status, const struct ending *by) {
    if (!claim.row || claim.row == UNKNOWN_ROW)
        return;
    struct request *row = &requests()[claim.row];
    struct call *second;
    /* MPICH leaves the status of MPI_Isendrecv unset. */
    if (UNLIKELY(finish_call(&row->call, claim.state, status, by) & PAIRED) && (second = call_of(row->node.handle, SECOND_HALF)))
        finish_call(second, claim.state, NULL, NULL);
}

/* A completion is a wait or a test under way. */
struct completion {
    struct thread *thread;
    int count;
    const MPI_Request *requests;
    struct claim *claims;
    MPI_Status *statuses; /* to give to MPI, or NULL if the program ignores them and none is needed */
    void *scratch;
    size_t scratch_size;
    struct ending ending;
};

/* Room for a few requests, so that most calls need no other. */
struct room {
    struct claim claims[FEW];
    MPI_Status statuses[FEW];
};

/* Borrows the thread's scratch space, which grows to fit its longest list. */
static COLD void borrow(struct completion *c) {
    size_t size = (size_t)c->count * (sizeof(struct claim) + sizeof(MPI_Status));
    c->scratch = __atomic_exchange_n(&c->thread->scratch, NULL, __ATOMIC_ACQ_REL);
    c->scratch_size = c->thread->taken ? c->thread->scratch_size : 0;
    if (!c->scratch || c->scratch_size < size) {
        free(c->scratch);
        c->scratch = malloc(c->scratch_size = 2 * size);
    }
    if (!(c->claims = c->scratch))
        pdbg_trace.dropped = 1, c->count = 0;
}

INLINE struct completion begin(struct origin origin, struct room *room, int count, const MPI_Request *requests, MPI_Status *statuses, int ignored) {
    struct completion c = {me(), requests && count > 0 ? count : 0, requests, room->claims, ignored ? NULL : statuses, NULL, 0, {origin, ignored}};
    int needs_status = 0;
    if (UNLIKELY(c.count > FEW))
        borrow(&c);
    for (int i = 0; i < c.count; i++)
        c.claims[i] = claim(requests[i], &needs_status);
    if (ignored && needs_status)
        c.statuses = c.scratch ? (MPI_Status *)(c.claims + c.count) : room->statuses;
    c.thread->claim_count = c.count;
    c.thread->claim_stack = room;
    STORE(c.thread->claims, c.claims);
    return c;
}

/* Ends a completion in which n requests have finished: those listed, or else all. */
static int end(struct completion *c, int result, int n, const int *listed) {
    STORE(c->thread->claims, NULL);
    if (UNLIKELY(result != MPI_SUCCESS)) { /* only the handles of the requests that MPI freed say which finished */
        pdbg_trace.miscounted = 1;
        if (c->count == 1 && c->claims[0].row && c->claims[0].row != UNKNOWN_ROW)
            failed(&requests()[c->claims[0].row].call, result);
        for (int i = 0; i < c->count; i++)
            if (c->requests[i] == MPI_REQUEST_NULL)
                finish(c->claims[i], NULL, NULL);
    }
    for (int k = 0; result == MPI_SUCCESS && k < n; k++) {
        int i = listed ? listed[k] : k;
        if (i >= 0 && i < c->count)
            finish(c->claims[i], c->statuses ? &c->statuses[k] : NULL, &c->ending);
    }
    if (UNLIKELY(c->scratch)) {
        c->thread->scratch_size = c->scratch_size;
        free(__atomic_exchange_n(&c->thread->scratch, c->scratch, __ATOMIC_ACQ_REL));
    }
    return result;
}

/* In `call`, `statuses` is the program's or the library's. `n` is read only on success. */
#define COMPLETE(name, count, requests, IGNORE, call, n, listed)                                                       \
    struct room room;                                                                                                  \
    struct completion c = begin(ORIGIN(name), &room, count, requests, statuses, statuses == IGNORE);                   \
    if (c.statuses)                                                                                                    \
        statuses = c.statuses;                                                                                         \
    int result = call;                                                                                                 \
    return end(&c, result, result == MPI_SUCCESS ? (n) : 0, listed);

WRAP(Wait, MPI_Request *request, MPI_Status *statuses) {
    COMPLETE(Wait, 1, request, MPI_STATUS_IGNORE, REAL(Wait)(request, statuses), 1, NULL)
}
WRAP(Test, MPI_Request *request, int *flag, MPI_Status *statuses) {
    COMPLETE(Test, 1, request, MPI_STATUS_IGNORE, REAL(Test)(request, flag, statuses), !!*flag, NULL)
}
WRAP(Request_get_status, MPI_Request request, int *flag, MPI_Status *statuses) {
    COMPLETE(Request_get_status, 1, &request, MPI_STATUS_IGNORE, REAL(Request_get_status)(request, flag, statuses), !!*flag, NULL)
}
WRAP(Waitall, int count, MPI_Request list[], MPI_Status *statuses) {
    COMPLETE(Waitall, count, list, MPI_STATUSES_IGNORE, REAL(Waitall)(count, list, statuses), count, NULL)
}
WRAP(Testall, int count, MPI_Request list[], int *flag, MPI_Status *statuses) {
    COMPLETE(Testall, count, list, MPI_STATUSES_IGNORE, REAL(Testall)(count, list, flag, statuses), *flag ? count : 0, NULL)
}
WRAP(Waitany, int count, MPI_Request list[], int *index, MPI_Status *statuses) {
    COMPLETE(Waitany, count, list, MPI_STATUS_IGNORE, REAL(Waitany)(count, list, index, statuses), c.count > 0, index)
}
WRAP(Testany, int count, MPI_Request list[], int *index, int *flag, MPI_Status *statuses) {
    COMPLETE(Testany, count, list, MPI_STATUS_IGNORE, REAL(Testany)(count, list, index, flag, statuses), c.count && *flag, index)
}
WRAP(Waitsome, int count, MPI_Request list[], int *done, int indices[], MPI_Status *statuses) {
    COMPLETE(Waitsome, count, list, MPI_STATUSES_IGNORE, REAL(Waitsome)(count, list, done, indices, statuses), c.count ? *done : 0, indices)
}
WRAP(Testsome, int count, MPI_Request list[], int *done, int indices[], MPI_Status *statuses) {
    COMPLETE(Testsome, count, list, MPI_STATUSES_IGNORE, REAL(Testsome)(count, list, done, indices, statuses), c.count ? *done : 0, indices)
}

static int started(int result, int count, const MPI_Request *list, struct origin origin) {
    if (UNLIKELY(result != MPI_SUCCESS))
        pdbg_trace.miscounted = 1;
    for (int i = 0; result == MPI_SUCCESS && i < count; i++) {
        struct call *row = call_of(HANDLE(list[i]), REQUEST);
        if (origin.site)
            me()->moves++;
        if (!row || (row->state & STATUS) == UNUSED || !(row->flags & PERSISTENT))
            continue;
        me()->moves += !origin.site; /* a callback's tail call */
        row->site = origin.site;
        row->time = now();
        row->flags &= ~(CANCELLING | UNSTARTED);
        row->peeked = 0;
        if (row->partitions)
            row->number = 0;
        STORE(row->state, with_status(row->state, LIVE) + TURN);
        if (row->kind != COLLECTIVE && !row->partitions)
            count_messages(row, row->kind, 1);
        if (row->mode == BUFFERED)
            keep_unplaced(row);
        if (UNLIKELY(checking) && origin.site)
            check_start(row);
    }
    return result;
}

WRAP(Start, MPI_Request *request) {
    struct origin origin = ORIGIN(Start);
    return started(REAL(Start)(request), 1, request, origin);
}

WRAP(Startall, int count, MPI_Request list[]) {
    struct origin origin = ORIGIN(Startall);
    return started(REAL(Startall)(count, list), count, list, origin);
}

WRAP(Cancel, MPI_Request *request) {
    struct call *row = request ? call_of(HANDLE(*request), REQUEST) : NULL;
    if (row && (row->state & STATUS) == LIVE)
        row->flags |= CANCELLING;
    if (UNLIKELY(checking))
        forget_wildcards();
    return REAL(Cancel)(request);
}

/* These tell the program that a request is over, and do not tell the trace which. */
#define PEEKING(name)                                                                                                  \
    WRAP_LOOSELY(name, int count, MPI_Request list[], void *a, void *b, void *c) {                                     \
        for (int i = 0; checking && list && i < count; i++)                                                            \
            peek_at(list[i]);                                                                                          \
        return REAL_LIKE(wrap_##name, name)(count, list, a, b, c);                                                     \
    }

static struct call *stop_checking(MPI_Request request) {
    struct call *row = call_of(HANDLE(request), REQUEST);
    if (row)
        disown_buffer(row, LOAD(row->state), 0);
    forget_wildcards();
    return row;
}

static void peek_at(MPI_Request request) {
    struct call *row = stop_checking(request);
    if (row)
        row->peeked = 1;
}

PEEKING(Request_get_status_all)
PEEKING(Request_get_status_any)
PEEKING(Request_get_status_some)

/* A receive that is known to be over, or is cancelled or empty, leaves the program nothing to wait for. */
static COLD void check_free(MPI_Request request, struct origin origin) {
    const struct call *row = call_of(HANDLE(request), REQUEST);
    int may_know = row && has_heard_since(row);
    stop_checking(request);
    freed_handle(REQUEST_HANDLE, HANDLE(request));
    if (row && origin.site && (row->state & STATUS) == LIVE && row->kind == RECEIVE && row->bytes > 0 && row->peer != NOBODY &&
        !(row->flags & CANCELLING) && !row->peeked) {
        struct call freeing = call_from(origin, NO_KIND, 0, NOBODY);
        notice_with(may_know ? FREED_LATER : FREED_RECEIVE, row, (struct particulars){.other = &freeing});
    }
}

WRAP(Request_free, MPI_Request *request) {
    struct origin origin = ORIGIN(Request_free);
    struct call *row = request ? call_of(HANDLE(*request), REQUEST) : NULL, *second;
    if (UNLIKELY(checking) && request)
        check_free(*request, origin);
    if (row) {
        uint32_t state = LOAD(row->state);
        /* Nothing will tell whether such a request has been given a message. */
        if ((state & STATUS) == LIVE && (row->kind == RECEIVE || (row->flags & (CANCELLING | PAIRED))))
            pdbg_trace.miscounted = 1;
        if ((state & STATUS) == LIVE && row->kind == SEND) {
            if (row->flags & CANCELLING)
                count_messages(row, row->kind, -1); /* nobody will know whether it went */
            else if (row->mode != BUFFERED)
                keep_unplaced(row);
        }
        if ((row->flags & PAIRED) && (second = call_of(HANDLE(*request), SECOND_HALF)))
            change(second, state, with_status(state, UNUSED));
        if ((state & STATUS) != WRITING)
            change(row, state, with_status(state, UNUSED));
    }
    return REAL(Request_free)(request);
}
