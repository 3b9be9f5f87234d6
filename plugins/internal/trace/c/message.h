/* How a wrapper records a message. */
#pragma once
#include "checks.h"

struct message {
    enum kind kind;
    enum mode mode;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int peer, tag;
    MPI_Comm comm;
};

INLINE void set_message(struct call *call, struct origin origin, struct message m) {
    set_call(call, origin, m.kind, HANDLE(m.comm), m.peer == MPI_ANY_SOURCE ? ANY : m.peer < 0 ? NOBODY : m.peer);
    call->mode = m.mode;
    call->tag = m.tag == MPI_ANY_TAG ? ANY : m.tag;
    set_data(call, m.buffer, m.count, m.type);
}

INLINE struct call describe(struct origin origin, struct message m) {
    struct call call;
    call.state = UNUSED;
    call.time = now();
    set_message(&call, origin, m);
    return call;
}

/* It is quicker to fill the row in than to copy a call to it. */
INLINE struct call *enter_message(struct origin origin, struct message m) {
    int64_t time = now();
    struct call *call = next_recent();
    call->time = time;
    set_message(call, origin, m);
    STORE(call->state, LIVE);
    if (UNLIKELY(checking))
        check_message(call, m.peer, m.tag);
    return call;
}

/* A send is counted after it and a receive before it, when no message waits for that.
 * pdbg adds the sends that are live, so one must never be both live and counted. */
INLINE int sent(struct call *call, enum mode mode, int result) {
    leave(call, result);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (!UNLIKELY(result != MPI_SUCCESS)) {
        count_messages(call, SEND, 1);
        if (mode == BUFFERED)
            keep_unplaced(call);
    }
    return result;
}

#define MESSAGE_OF(kind, mode) ((struct message){kind, mode, buffer, count, type, peer, tag, comm})
#define PARAMETERS(Buffer, Count) Buffer buffer, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ARGUMENTS buffer, count, type, peer, tag, comm
