/* Wraps the calls that send, receive and probe, but for the blocking sends. */
#include "message.h"

/* Counts a blocking receive, and sees to it that a wildcard has a status. */
INLINE struct call *expect(struct call *call, MPI_Status **status, MPI_Status *spare) {
    count_messages(call, RECEIVE, 1);
    if (UNLIKELY(checking))
        post_receive(call);
    if (UNLIKELY(is_wild(call)) && *status == MPI_STATUS_IGNORE)
        *status = spare;
    return call;
}

INLINE int received(struct call *call, const MPI_Status *status, const MPI_Status *spare, int result) {
    if (UNLIKELY(checking) && result == MPI_SUCCESS) {
        check_overlap(call);
        finish_receive(call, is_wild(call) ? status : NULL, status == spare);
    }
    if (UNLIKELY(is_wild(call)) && result == MPI_SUCCESS)
        resolve(call, status);
    return leave(call, result);
}

INLINE void post(const MPI_Request *request, struct call call, int flags) {
    call.flags |= flags | (flags & PERSISTENT ? UNSTARTED : 0);
    struct call *row = remember(HANDLE(*request), REQUEST, &call, flags & PERSISTENT ? DONE : LIVE);
    if (flags & PERSISTENT)
        return;
    count_messages(&call, call.kind, 1);
    if (call.mode == BUFFERED)
        keep_unplaced(&call);
    if (UNLIKELY(checking) && row)
        check_start(row);
}

/* Its datatype may be what is wrong, and so is not asked about. */
static COLD void refused(struct origin origin, struct message m, int result) {
    m.count = 0;
    struct call call = describe(origin, m);
    failed(&call, result);
}

static int posted(int result, const MPI_Request *request, int flags, struct origin origin, struct message m) {
    if (result == MPI_SUCCESS && origin.site) {
        struct call call = describe(origin, m);
        if (UNLIKELY(checking))
            check_message(&call, m.peer, m.tag);
        post(request, call, flags);
    } else if (origin.site) {
        refused(origin, m, result);
    } else {
        unrecorded(m.comm);
    }
    return result;
}

/* With PDBG_STRICT_SENDS the function `stricter` does the work. */
#define NONBLOCKING(name, stricter, Buffer, kind, mode, flags, c, Count)                                               \
    WRAP(name##c, PARAMETERS(Buffer, Count), MPI_Request *request) {                                                   \
        struct origin origin = ORIGIN(name);                                                                           \
        int is_strict = IS_STRICT(count) && origin.site;                                                               \
        int result = (is_strict ? REAL_LIKE(PMPI_##name##c, stricter##c) : REAL(name##c))(ARGUMENTS, request);         \
        return posted(result, request, flags, origin, MESSAGE_OF(kind, mode));                                         \
    }

#define SENDS(Send, Isend, Ssend, Issend, mode, c, Count)                                                              \
    NONBLOCKING(Isend, Issend, const void *, SEND, mode, 0, c, Count)                                                  \
    NONBLOCKING(Send##_init, Ssend##_init, const void *, SEND, mode, PERSISTENT, c, Count)

#define OUTGOING(buffer, count, type) ((struct message){SEND, STANDARD, buffer, count, type, to, out_tag, comm})
#define BOTH(Count) const void *out, Count out_count, MPI_Datatype out_type, int to, int out_tag, PARAMETERS(void *, Count)
#define BOTH_ARGUMENTS out, out_count, out_type, to, out_tag, ARGUMENTS
#define REPLACING(Count) void *buffer, Count count, MPI_Datatype type, int to, int out_tag, int peer, int tag, MPI_Comm comm
#define REPLACING_ARGUMENTS buffer, count, type, to, out_tag, peer, tag, comm

#define EXCHANGE(name, c, apart, outgoing, ...)                                                                        \
    struct origin origin = ORIGIN(name);                                                                               \
    MPI_Status spare;                                                                                                  \
    if (UNLIKELY(!origin.site))                                                                                        \
        return unrecorded(comm), REAL(name##c)(__VA_ARGS__, status);                                                   \
    struct call *send = enter_message(origin, outgoing);                                                               \
    struct call *receive = expect(enter_message(origin, MESSAGE_OF(RECEIVE, NO_MODE)), &status, &spare);               \
    if (UNLIKELY(checking) && apart && send->peer != NOBODY && receive->peer != NOBODY)                                \
        check_apart(send, receive);                                                                                    \
    int result = REAL(name##c)(__VA_ARGS__, status);                                                                   \
    return received(receive, status, &spare, sent(send, STANDARD, result));

/* Returns the receive of a message that a probe has matched. */
static struct call matched(struct origin origin, const MPI_Message *message, void *buffer, MPI_Count count, MPI_Datatype type) {
    struct request *probe = message && origin.site ? find_row(REQUEST_TABLE, HANDLE(*message), PROBED) : NULL;
    struct call call = call_from(origin, RECEIVE, 0, NOBODY);
    call.flags = MATCHED;
    if (probe && (probe->call.state & STATUS) == LIVE) {
        call.comm = probe->call.comm;
        call.peer = probe->call.peer;
        call.tag = probe->call.tag;
        STORE(probe->call.state, with_status(probe->call.state, UNUSED));
    }
    set_data(&call, buffer, count, type);
    if (UNLIKELY(checking) && origin.site && call.peer != NOBODY)
        check_buffer(&call);
    return call;
}

#define POINT_TO_POINT(c, Count)                                                                                       \
    SENDS(Send, Isend, Ssend, Issend, STANDARD, c, Count)                                                              \
    SENDS(Ssend, Issend, Ssend, Issend, SYNCHRONOUS, c, Count)                                                         \
    SENDS(Bsend, Ibsend, Bsend, Ibsend, BUFFERED, c, Count)                                                            \
    SENDS(Rsend, Irsend, Rsend, Irsend, READY, c, Count)                                                               \
    NONBLOCKING(Irecv, Irecv, void *, RECEIVE, NO_MODE, 0, c, Count)                                                   \
    NONBLOCKING(Recv_init, Recv_init, void *, RECEIVE, NO_MODE, PERSISTENT, c, Count)                                  \
    WRAP(Recv##c, PARAMETERS(void *, Count), MPI_Status *status) {                                                     \
        struct origin origin = ORIGIN(Recv);                                                                           \
        MPI_Status spare;                                                                                              \
        if (UNLIKELY(!origin.site))                                                                                    \
            return unrecorded(comm), REAL(Recv##c)(ARGUMENTS, status);                                                 \
        struct call *call = expect(enter_message(origin, MESSAGE_OF(RECEIVE, NO_MODE)), &status, &spare);              \
        if (UNLIKELY(is_wild(call) || checking))                                                                       \
            return received(call, status, &spare, REAL(Recv##c)(ARGUMENTS, status));                                   \
        return leave(call, REAL(Recv##c)(ARGUMENTS, status));                                                          \
    }                                                                                                                  \
    WRAP(Sendrecv##c, BOTH(Count), MPI_Status *status) {                                                               \
        EXCHANGE(Sendrecv, c, 1, OUTGOING(out, out_count, out_type), BOTH_ARGUMENTS)                                   \
    }                                                                                                                  \
    WRAP(Sendrecv_replace##c, REPLACING(Count), MPI_Status *status) {                                                  \
        EXCHANGE(Sendrecv_replace, c, 0, OUTGOING(buffer, count, type), REPLACING_ARGUMENTS)                           \
    }                                                                                                                  \
    WRAP(Mrecv##c, void *buffer, Count count, MPI_Datatype type, MPI_Message *message, MPI_Status *status) {           \
        struct origin origin = ORIGIN(Mrecv);                                                                          \
        struct call *call = origin.site ? expect(enter(matched(origin, message, buffer, count, type)), &status, NULL) : NULL; \
        int result = REAL(Mrecv##c)(buffer, count, type, message, status);                                             \
        return call ? received(call, status, NULL, result) : result;                                                   \
    }                                                                                                                  \
    WRAP(Imrecv##c, void *buffer, Count count, MPI_Datatype type, MPI_Message *message, MPI_Request *request) {        \
        struct call call = matched(ORIGIN(Imrecv), message, buffer, count, type);                                      \
        int result = REAL(Imrecv##c)(buffer, count, type, message, request);                                           \
        if (result == MPI_SUCCESS && call.site)                                                                        \
            post(request, call, 0);                                                                                    \
        return result;                                                                                                 \
    }

POINT_TO_POINT(, int)
LARGE_COUNTS(POINT_TO_POINT(_c, MPI_Count))

#define SEARCH(kind, peer, tag) ((struct message){kind, NO_MODE, NULL, 0, 0, peer, tag, comm})

WRAP(Probe, int peer, int tag, MPI_Comm comm, MPI_Status *status) {
    struct origin origin = ORIGIN(Probe);
    struct call *call = origin.site ? enter_message(origin, SEARCH(PROBE, peer, tag)) : NULL;
    if (UNLIKELY(checking))
        forget_wildcards();
    return leave(call, REAL(Probe)(peer, tag, comm, status));
}

WRAP(Iprobe, int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status) {
    if (UNLIKELY(checking))
        forget_wildcards();
    return REAL(Iprobe)(peer, tag, comm, flag, status);
}

static void keep_match(struct origin origin, MPI_Comm comm, MPI_Message message, const MPI_Status *status) {
    struct call call = describe(origin, SEARCH(MESSAGE, status->MPI_SOURCE, status->MPI_TAG));
    remember(HANDLE(message), PROBED, &call, LIVE);
    if (UNLIKELY(checking))
        forget_wildcards();
}

WRAP(Mprobe, int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
    struct origin origin = ORIGIN(Mprobe);
    MPI_Status spare, *used = status == MPI_STATUS_IGNORE ? &spare : status;
    struct call *call = origin.site ? enter_message(origin, SEARCH(PROBE, peer, tag)) : NULL;
    int result = REAL(Mprobe)(peer, tag, comm, message, used);
    if (result == MPI_SUCCESS && call)
        keep_match(origin, comm, *message, used);
    return leave(call, result);
}

WRAP(Improbe, int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status) {
    struct origin origin = ORIGIN(Improbe);
    MPI_Status spare, *used = status == MPI_STATUS_IGNORE ? &spare : status;
    int result = REAL(Improbe)(peer, tag, comm, flag, message, used);
    if (result == MPI_SUCCESS && *flag && origin.site)
        keep_match(origin, comm, *message, used);
    return result;
}

#ifdef HAS_MPI_4

static int posted_both(int result, const MPI_Request *request, struct origin origin, struct message out, struct message in) {
    if (result == MPI_SUCCESS && origin.site) {
        struct call receive = describe(origin, in);
        receive.flags = PAIRED;
        post(request, describe(origin, out), PAIRED);
        remember_second_half(HANDLE(*request), &receive);
        count_messages(&receive, receive.kind, 1);
    } else {
        unrecorded(in.comm);
    }
    return result;
}

#define EXCHANGES(c, Count)                                                                                            \
    WRAP(Isendrecv##c, BOTH(Count), MPI_Request *request) {                                                            \
        struct origin origin = ORIGIN(Isendrecv);                                                                      \
        int result = REAL(Isendrecv##c)(BOTH_ARGUMENTS, request);                                                      \
        return posted_both(result, request, origin, OUTGOING(out, out_count, out_type), MESSAGE_OF(RECEIVE, NO_MODE)); \
    }                                                                                                                  \
    WRAP(Isendrecv_replace##c, REPLACING(Count), MPI_Request *request) {                                               \
        struct origin origin = ORIGIN(Isendrecv_replace);                                                              \
        int result = REAL(Isendrecv_replace##c)(REPLACING_ARGUMENTS, request);                                         \
        return posted_both(result, request, origin, OUTGOING(buffer, count, type), MESSAGE_OF(RECEIVE, NO_MODE));      \
    }

EXCHANGES(, int)
LARGE_COUNTS(EXCHANGES(_c, MPI_Count))

#define PARTITIONED(name, kind, mode)                                                                                  \
    WRAP_LOOSELY(name, void *buffer, int partitions, MPI_Count each, MPI_Datatype type, int peer, int tag,             \
                 MPI_Comm comm, MPI_Info info, MPI_Request *request) {                                                 \
        struct origin origin = ORIGIN(name);                                                                           \
        MPI_Count count = each * partitions;                                                                           \
        int result = REAL_LIKE(wrap_##name, name)(buffer, partitions, each, type, peer, tag, comm, info, request);     \
        if (result == MPI_SUCCESS && origin.site) {                                                                    \
            struct call call = describe(origin, MESSAGE_OF(kind, mode));                                               \
            call.partitions = partitions;                                                                              \
            post(request, call, PERSISTENT);                                                                           \
        }                                                                                                              \
        return result;                                                                                                 \
    }

PARTITIONED(Psend_init, SEND, STANDARD)
PARTITIONED(Precv_init, RECEIVE, NO_MODE)

/* Any thread may mark partitions. They are counted first, since the request
 * may be over and started again before the call returns. */
static void mark_ready(struct origin origin, MPI_Request request, int partitions) {
    struct request *row = find_row(REQUEST_TABLE, HANDLE(request), REQUEST);
    if (row && row->call.partitions && origin.site)
        __atomic_add_fetch(&row->call.number, partitions, __ATOMIC_RELAXED);
    me()->moves++;
}

WRAP(Pready, int partition, MPI_Request request) {
    mark_ready(ORIGIN(Pready), request, 1);
    return REAL(Pready)(partition, request);
}

WRAP(Pready_range, int low, int high, MPI_Request request) {
    mark_ready(ORIGIN(Pready_range), request, high - low + 1);
    return REAL(Pready_range)(low, high, request);
}

WRAP_LOOSELY(Pready_list, int length, int list[], MPI_Request request) {
    mark_ready(ORIGIN(Pready_list), request, length);
    return REAL_LIKE(wrap_Pready_list, Pready_list)(length, list, request);
}

#endif
