/* Compares the members of a collective, and the two ends of a message. */
#include "checks.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_checks(void) {
    if (threaded)
        pthread_mutex_lock(&lock);
}

void unlock_checks(void) {
    if (threaded)
        pthread_mutex_unlock(&lock);
}

enum { FUNCTION, ROOT, OPERATOR, BYTES, TYPES, FACTS };

static int has_strangers(const struct run *run) {
    for (; run && run->length; run++)
        if (run->first == NOBODY || run->first + run->stride * (run->length - 1) == NOBODY)
            return 1;
    return 0;
}

/* The ranks of another job, spawned or connected to, may not run the checks. */
int is_checked(const struct object *comm) { return !has_strangers(comm->local) && !has_strangers(comm->remote); }

/* A reduction of the members' arguments makes them wait for each other, and tells each
 * whether all agree. Those who do not keep their own, for pdbg to compare. */
void agree(struct call *call, MPI_Comm comm) {
    struct object *object = living(COMM, HANDLE(comm));
    if (!object || !is_checked(object))
        return;
    meet_members(object);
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

void count_for_checks(struct envelope *e, const struct call *call) {
    struct typed *side = &e->typed[call->kind == SEND];
    uint32_t basics = basics_in(call);
    if (basics & ~__atomic_fetch_or(&side->basics, basics, __ATOMIC_RELAXED))
        side->site = call->site;
    if (call->kind == SEND)
        note_send(e, call);
}
