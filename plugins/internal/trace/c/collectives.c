/* Wraps the collectives, and numbers them on their communicators. */
#include "checks.h"

/* ../notices.go has the names in this order. */
static int number_of(MPI_Op op) {
    if (!op)
        return 0;
    const MPI_Op known[] = {MPI_SUM, MPI_MAX, MPI_MIN, MPI_PROD, MPI_LAND, MPI_BAND, MPI_LOR, MPI_BOR, MPI_LXOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
    size_t i = 0;
    while (i < sizeof known / sizeof *known && known[i] != op)
        i++;
    return (int)i + 1;
}

struct call collective(struct origin origin, enum sort sort, uint64_t handle, struct facts facts) {
    static int64_t uses;
    int root = facts.root;
    struct call call = call_from(origin, COLLECTIVE, handle, root == MPI_ROOT ? MYSELF : root < 0 ? NOBODY : root);
    struct object *object = living(sort, handle);
    call.flags = sort == WINDOW ? ON_WINDOW : 0;
    /* The groups of an inter-communicator may give different data, and the root's fellows none. */
    if (facts.type && (root != MPI_PROC_NULL || (object && !object->remote))) {
        size_of(facts.type); /* so that it has a name, even with a count of 0 */
        set_data(&call, NULL, facts.count, facts.type);
        call.tag = number_of(facts.op);
    }
    if (checking)
        hear_from_anyone();
    if (!object)
        return call;
    call.number = object->collectives + 1;
    STORE(object->history[call.number % HISTORY].state, WRITING);
    find_callers(origin, object->callers[call.number % HISTORY]);
    publish(&object->history[call.number % HISTORY], call, DONE);
    object->last_use = add(&uses, 1);
    STORE(object->collectives, call.number);
    if (facts.input && root != MPI_ROOT)
        look_for_nan(&call, facts.input);
    if (checking && (facts.out.type || facts.in.type) && !object->remote)
        check_collective(&call, object, &facts);
    if (checking && facts.other_type && !object->remote)
        compare_sides(&call, facts.other_count, facts.other_type);
    return call;
}

/* MPI calls its own collectives by name. One that returns to a call through a pointer may be
 * the last thing that a callback of the program does, and so be missing from the counts. */
static void check_own_call(struct origin origin, enum sort sort, uint64_t handle) {
    const unsigned char *after = ((const unsigned char *const *)origin.stack)[1];
    if (!is_within(libraries[0], after) || !living(sort, handle))
        return;
#ifdef __aarch64__
    int by_name = after[-1] >> 2 == 0x25; /* bl */
#else
    int by_name = after[-5] == 0xe8 || (after[-6] == 0xff && after[-5] == 0x15); /* call, or one through the GOT */
#endif
    if (!by_name)
        pdbg_trace.miscounted = 1;
}

struct call *enter_collective(struct origin origin, enum sort sort, uint64_t handle, struct facts facts) {
    if (!origin.site)
        check_own_call(origin, sort, handle);
    struct call *call = origin.site ? enter(collective(origin, sort, handle, facts)) : NULL;
    if (checking && call && sort == COMM)
        agree(call, (MPI_Comm)(uintptr_t)handle);
    return call;
}

static int posted(int result, const MPI_Request *request, int flags, struct origin origin, MPI_Comm comm, struct facts facts) {
    if (!origin.site)
        check_own_call(origin, COMM, HANDLE(comm));
    if (result == MPI_SUCCESS && origin.site) {
        facts.input = NULL; /* MPI may be writing to it, or it may not be filled yet */
        struct call call = collective(origin, COMM, HANDLE(comm), facts);
        call.flags = flags;
        remember(HANDLE(*request), REQUEST, &call, flags & PERSISTENT ? DONE : LIVE);
    }
    return result;
}

/* Of the two sides, `all` has a share for every member, and counts only at the root if there is one. */
static struct facts shares(int root, MPI_Comm comm, struct side out, struct side in) {
    const struct object *object = living(COMM, HANDLE(comm));
    struct side all = in.use & FOR_EACH ? in : out, own = in.use & FOR_EACH ? out : in;
    int inside = object && !object->remote;
    if (root != MPI_ROOT && !(inside && (root == NO_ROOT || world_rank(object, root) == pdbg_trace.rank)))
        return (struct facts){.root = root, .count = own.count, .type = object ? own.type : 0, .out = out, .in = in};
    return (struct facts){root, all.count, all.type, .other_count = own.count, .other_type = own.buffer == MPI_IN_PLACE ? 0 : own.type, .out = out, .in = in};
}

#define LIST(...) __VA_ARGS__

/* The three forms of a collective. `facts` are a struct facts.
 * Persistent ones are numbered when they are made: they may start in any order. */
#define FORMS(name, iname, c, facts, parameters, arguments)                                                            \
    WRAP(name##c, LIST parameters MPI_Comm comm) {                                                                     \
        struct call *call = enter_collective(ORIGIN(name), COMM, HANDLE(comm), facts);                                 \
        return leave(call, REAL(name##c)(LIST arguments comm));                                                        \
    }                                                                                                                  \
    WRAP(iname##c, LIST parameters MPI_Comm comm, MPI_Request *request) {                                              \
        struct origin origin = ORIGIN(iname);                                                                          \
        return posted(REAL(iname##c)(LIST arguments comm, request), request, 0, origin, comm, facts);                  \
    }                                                                                                                  \
    SINCE_MPI_4(WRAP(name##_init##c, LIST parameters MPI_Comm comm, MPI_Info info, MPI_Request *request) {             \
        struct origin origin = ORIGIN(name##_init);                                                                    \
        int result = REAL(name##_init##c)(LIST arguments comm, info, request);                                         \
        return posted(result, request, PERSISTENT, origin, comm, facts);                                               \
    })

#define PLAIN ROOTED_AT(NO_ROOT)
#define OUT_SIDE(use) ((struct side){out, out_count, out_type, use})
#define IN_SIDE(use) ((struct side){in, in_count, in_type, use})
#define REDUCED(root, out_use, in_use)                                                                                 \
    ((struct facts){root, count, type, op, out == MPI_IN_PLACE ? in : out, 0, 0, {out, count, type, out_use}, {in, count, type, in_use}})
#define GATHERED shares(root, comm, OUT_SIDE(0), IN_SIDE(FOR_EACH | ONLY_AT_ROOT))
#define SCATTERED shares(root, comm, OUT_SIDE(FOR_EACH | ONLY_AT_ROOT), IN_SIDE(0))
#define SHARED(out_use) shares(NO_ROOT, comm, OUT_SIDE(out_use), IN_SIDE(FOR_EACH))
#define BROADCAST ((struct facts){.root = root, .count = count, .type = type, .in = {buffer, count, type, 0}})
/* The side with a count for each member is not checked. */
#define SENDING(rank) ((struct facts){rank, 0, 0, 0, NULL, 0, 0, OUT_SIDE(0), {.use = ONLY_AT_ROOT}})
#define RECEIVING ((struct facts){root, 0, 0, 0, NULL, 0, 0, {0}, IN_SIDE(0)})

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

#define REDUCING(name, iname, c, Count, ...) FORMS(name, iname, c, REDUCED(NO_ROOT, __VA_ARGS__), (REDUCTION(Count)), (REDUCTION_ARGUMENTS))
#define EVEN(name, iname, c, facts, Count) FORMS(name, iname, c, facts, (OUT(Count) IN(Count)), (OUT_ARGUMENTS IN_ARGUMENTS))

#define COLLECTIVES(c, Count, Offset)                                                                                  \
    FORMS(Bcast, Ibcast, c, BROADCAST, (void *buffer, Count count, MPI_Datatype type, int root,), (buffer, count, type, root,)) \
    FORMS(Reduce, Ireduce, c, REDUCED(root, 0, ONLY_AT_ROOT), (REDUCTION(Count) int root,), (REDUCTION_ARGUMENTS root,)) \
    FORMS(Gather, Igather, c, GATHERED, (OUT(Count) IN(Count) int root,), (OUT_ARGUMENTS IN_ARGUMENTS root,))          \
    FORMS(Scatter, Iscatter, c, SCATTERED, (OUT(Count) IN(Count) int root,), (OUT_ARGUMENTS IN_ARGUMENTS root,))       \
    FORMS(Gatherv, Igatherv, c, SENDING(root), (OUT(Count) IN_V(Count, Offset) int root,), (OUT_ARGUMENTS IN_ARRAYS root,)) \
    FORMS(Scatterv, Iscatterv, c, RECEIVING, (OUT_V(Count, Offset) IN(Count) int root,), (OUT_ARRAYS IN_ARGUMENTS root,)) \
    REDUCING(Allreduce, Iallreduce, c, Count, 0, 0)                                                                    \
    REDUCING(Scan, Iscan, c, Count, 0, 0)                                                                              \
    REDUCING(Exscan, Iexscan, c, Count, 0, NOT_AT_ROOT)                                                                \
    REDUCING(Reduce_scatter_block, Ireduce_scatter_block, c, Count, FOR_EACH, 0)                                       \
    FORMS(Reduce_scatter, Ireduce_scatter, c, PLAIN, (REDUCTION(const Count *)), (REDUCTION_ARGUMENTS))                \
    EVEN(Allgather, Iallgather, c, SHARED(0), Count)                                                                   \
    EVEN(Alltoall, Ialltoall, c, SHARED(FOR_EACH), Count)                                                              \
    EVEN(Neighbor_allgather, Ineighbor_allgather, c, PLAIN, Count)                                                     \
    EVEN(Neighbor_alltoall, Ineighbor_alltoall, c, PLAIN, Count)                                                       \
    FORMS(Allgatherv, Iallgatherv, c, SENDING(NO_ROOT), (OUT(Count) IN_V(Count, Offset)), (OUT_ARGUMENTS IN_ARRAYS))   \
    FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, c, PLAIN, (OUT(Count) IN_V(Count, Offset)), (OUT_ARGUMENTS IN_ARRAYS)) \
    FORMS(Alltoallv, Ialltoallv, c, PLAIN, (OUT_V(Count, Offset) IN_V(Count, Offset)), (OUT_ARRAYS IN_ARRAYS))         \
    FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, c, PLAIN, (OUT_V(Count, Offset) IN_V(Count, Offset)), (OUT_ARRAYS IN_ARRAYS)) \
    FORMS(Alltoallw, Ialltoallw, c, PLAIN, (OUT_W(Count, Offset) IN_W(Count, Offset)), (OUT_ARRAYS IN_ARRAYS))         \
    FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, c, PLAIN, (OUT_W(Count, MPI_Aint) IN_W(Count, MPI_Aint)), (OUT_ARRAYS IN_ARRAYS))

FORMS(Barrier, Ibarrier, , PLAIN, (), ())
COLLECTIVES(, int, int)
LARGE_COUNTS(COLLECTIVES(_c, MPI_Count, MPI_Aint))
