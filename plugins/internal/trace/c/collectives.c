/* Wraps the collectives, and numbers them on their communicators. */
#include "trace.h"

struct call collective(struct origin origin, enum sort sort, uint64_t handle, int root, MPI_Count count, MPI_Datatype type) {
    static int64_t uses;
    struct call call = call_from(origin, COLLECTIVE, handle, root == MPI_ROOT ? MYSELF : root < 0 ? NOBODY : root);
    struct object *object = living(sort, handle);
    call.flags = sort == WINDOW ? ON_WINDOW : 0;
    /* The other members of the root's group in an inter-communicator give no data. */
    if (type && (root != MPI_PROC_NULL || (object && !object->remote)))
        set_data(&call, NULL, count, type);
    if (object) {
        call.number = object->collectives + 1;
        publish(&object->history[call.number % HISTORY], call, DONE);
        object->last_use = add(&uses, 1);
        STORE(object->collectives, call.number);
    }
    return call;
}

struct call *enter_collective(struct origin origin, enum sort sort, uint64_t handle, int root, MPI_Count count, MPI_Datatype type) {
    return origin.site ? enter(collective(origin, sort, handle, root, count, type)) : NULL;
}

static int posted(int result, const MPI_Request *request, int flags, struct origin origin, MPI_Comm comm, int root,
                  MPI_Count count, MPI_Datatype type) {
    if (result == MPI_SUCCESS && origin.site) {
        struct call call = collective(origin, COMM, HANDLE(comm), root, count, type);
        call.flags = flags;
        remember(HANDLE(*request), REQUEST, &call, flags & PERSISTENT ? DONE : LIVE);
    }
    return result;
}

#define LIST(...) __VA_ARGS__

/* The three forms of a collective. `facts` are its root, count and datatype.
 * Persistent ones are numbered when they are made: they may start in any order. */
#define FORMS(name, iname, c, facts, parameters, arguments)                                                            \
    WRAP(name##c, LIST parameters MPI_Comm comm) {                                                                     \
        struct call *call = enter_collective(ORIGIN(name), COMM, HANDLE(comm), LIST facts);                            \
        return leave(call, REAL(name##c)(LIST arguments comm));                                                        \
    }                                                                                                                  \
    WRAP(iname##c, LIST parameters MPI_Comm comm, MPI_Request *request) {                                              \
        struct origin origin = ORIGIN(iname);                                                                          \
        return posted(REAL(iname##c)(LIST arguments comm, request), request, 0, origin, comm, LIST facts);             \
    }                                                                                                                  \
    SINCE_MPI_4(WRAP(name##_init##c, LIST parameters MPI_Comm comm, MPI_Info info, MPI_Request *request) {             \
        struct origin origin = ORIGIN(name##_init);                                                                    \
        int result = REAL(name##_init##c)(LIST arguments comm, info, request);                                         \
        return posted(result, request, PERSISTENT, origin, comm, LIST facts);                                          \
    })

/* Where there are two datatypes, one may be meaningless on some members. */
#define PLAIN (NO_ROOT, 0, 0)
#define ROOTED (root, 0, 0)

#define OUT(Count) const void *out, Count out_count, MPI_Datatype out_type,
#define IN(Count) void *in, Count in_count, MPI_Datatype in_type,
#define OUT_V(Count, Offset) const void *out, const Count out_counts[], const Offset out_at[], MPI_Datatype out_type,
#define IN_V(Count, Offset) void *in, const Count in_counts[], const Offset in_at[], MPI_Datatype in_type,
#define OUT_W(Count, Offset) const void *out, const Count out_counts[], const Offset out_at[], const MPI_Datatype out_type[],
#define IN_W(Count, Offset) void *in, const Count in_counts[], const Offset in_at[], const MPI_Datatype in_type[],
#define REDUCTION(Count) const void *out, void *in, Count count, MPI_Datatype type, MPI_Op op,
#define OUT_ARGUMENTS out, out_count, out_type,
#define IN_ARGUMENTS in, in_count, in_type,
#define OUT_ARRAYS out, out_counts, out_at, out_type,
#define IN_ARRAYS in, in_counts, in_at, in_type,
#define REDUCTION_ARGUMENTS out, in, count, type, op,

#define REDUCING(name, iname, c, Count) FORMS(name, iname, c, (NO_ROOT, count, type), (REDUCTION(Count)), (REDUCTION_ARGUMENTS))
#define EVEN(name, iname, c, Count) FORMS(name, iname, c, PLAIN, (OUT(Count) IN(Count)), (OUT_ARGUMENTS IN_ARGUMENTS))

#define COLLECTIVES(c, Count, Offset)                                                                                  \
    FORMS(Bcast, Ibcast, c, (root, count, type), (void *buffer, Count count, MPI_Datatype type, int root,), (buffer, count, type, root,)) \
    FORMS(Reduce, Ireduce, c, (root, count, type), (REDUCTION(Count) int root,), (REDUCTION_ARGUMENTS root,))          \
    FORMS(Gather, Igather, c, ROOTED, (OUT(Count) IN(Count) int root,), (OUT_ARGUMENTS IN_ARGUMENTS root,))            \
    FORMS(Scatter, Iscatter, c, ROOTED, (OUT(Count) IN(Count) int root,), (OUT_ARGUMENTS IN_ARGUMENTS root,))          \
    FORMS(Gatherv, Igatherv, c, ROOTED, (OUT(Count) IN_V(Count, Offset) int root,), (OUT_ARGUMENTS IN_ARRAYS root,))   \
    FORMS(Scatterv, Iscatterv, c, ROOTED, (OUT_V(Count, Offset) IN(Count) int root,), (OUT_ARRAYS IN_ARGUMENTS root,)) \
    REDUCING(Allreduce, Iallreduce, c, Count)                                                                          \
    REDUCING(Scan, Iscan, c, Count)                                                                                    \
    REDUCING(Exscan, Iexscan, c, Count)                                                                                \
    REDUCING(Reduce_scatter_block, Ireduce_scatter_block, c, Count)                                                    \
    FORMS(Reduce_scatter, Ireduce_scatter, c, PLAIN, (REDUCTION(const Count *)), (REDUCTION_ARGUMENTS))                \
    EVEN(Allgather, Iallgather, c, Count)                                                                              \
    EVEN(Alltoall, Ialltoall, c, Count)                                                                                \
    EVEN(Neighbor_allgather, Ineighbor_allgather, c, Count)                                                            \
    EVEN(Neighbor_alltoall, Ineighbor_alltoall, c, Count)                                                              \
    FORMS(Allgatherv, Iallgatherv, c, PLAIN, (OUT(Count) IN_V(Count, Offset)), (OUT_ARGUMENTS IN_ARRAYS))              \
    FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, c, PLAIN, (OUT(Count) IN_V(Count, Offset)), (OUT_ARGUMENTS IN_ARRAYS)) \
    FORMS(Alltoallv, Ialltoallv, c, PLAIN, (OUT_V(Count, Offset) IN_V(Count, Offset)), (OUT_ARRAYS IN_ARRAYS))         \
    FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, c, PLAIN, (OUT_V(Count, Offset) IN_V(Count, Offset)), (OUT_ARRAYS IN_ARRAYS)) \
    FORMS(Alltoallw, Ialltoallw, c, PLAIN, (OUT_W(Count, Offset) IN_W(Count, Offset)), (OUT_ARRAYS IN_ARRAYS))         \
    FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, c, PLAIN, (OUT_W(Count, MPI_Aint) IN_W(Count, MPI_Aint)), (OUT_ARRAYS IN_ARRAYS))

FORMS(Barrier, Ibarrier, , PLAIN, (), ())
COLLECTIVES(, int, int)
LARGE_COUNTS(COLLECTIVES(_c, MPI_Count, MPI_Aint))
