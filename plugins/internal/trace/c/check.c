/* The checks of `pdbg run --check` that are made in the rank. Only these communicate. */
#include "trace.h"

#include <stdio.h>

enum { FUNCTION, ROOT, OPERATOR, BYTES, TYPES, FACTS };

static int has_strangers(const struct run *run) {
    for (; run && run->length; run++)
        if (run->first == NOBODY || run->first + run->stride * (run->length - 1) == NOBODY)
            return 1;
    return 0;
}

static int is_typed(uint32_t basics) { return basics && !(basics & UNTYPED); }

/* A reduction of the members' arguments makes them wait for each other, and tells each
 * whether all agree. Those who do not keep their own, for pdbg to compare. */
void agree(struct call *call, MPI_Comm comm) {
    const struct object *object = living(COMM, HANDLE(comm));
    /* The ranks of another job, spawned or connected to, may not run the checks. */
    if (!object || has_strangers(object->local) || has_strangers(object->remote))
        return;
    call->mode = SYNCHRONOUS;
    if (object->remote) { /* each side would learn only the other's */
        REAL(Barrier)(comm);
        call->mode = NO_MODE;
        return;
    }
    uint32_t basics = basics_in(call);
    int64_t facts[FACTS] = {(int64_t)(hash_text(call->name) >> 2), call->peer, call->tag, call->bytes, basics}, own[2 * FACTS], most[2 * FACTS];
    for (int i = 0; i < FACTS; i++) {
        int known = i != TYPES || is_typed(basics);
        own[i] = known ? facts[i] : INT64_MIN;
        own[FACTS + i] = known ? -facts[i] : INT64_MIN;
    }
    int result = REAL(Allreduce)(own, most, 2 * FACTS, MPI_INT64_T, MPI_MAX, comm);
    call->mode = NO_MODE;
    for (int i = 0; i < FACTS && result == MPI_SUCCESS; i++)
        if (most[i] != INT64_MIN && most[i] != -most[FACTS + i])
            notice(DISAGREED, call, "");
}

void compare_sides(const struct call *call, MPI_Count count, MPI_Datatype type) {
    struct call other = *call;
    set_data(&other, NULL, count, type);
    uint32_t one = basics_in(call), two = basics_in(&other);
    const struct object *named = living(DATATYPE, other.type);
    if (named && (other.bytes != call->bytes || (is_typed(one) && is_typed(two) && one != two))) {
        char text[NAME];
        snprintf(text, NAME, "%lld x %.36s", (long long)count, named->name);
        notice(SIDES_DIFFER, call, text);
    }
}

void count_basics(struct envelope *e, const struct call *call) {
    struct typed *side = &e->typed[call->kind == SEND];
    uint32_t basics = basics_in(call);
    if (basics & ~__atomic_fetch_or(&side->basics, basics, __ATOMIC_RELAXED))
        side->site = call->site;
}

/* Notices the epochs of a window that is about to be freed. */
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
