/* Checks arguments against the standard, since a library need not. */
#include "checks.h"

void forbid(const struct call *call, const char *rule, int64_t value) {
    notice_with(FORBIDDEN, call, (struct particulars){.text = rule, .amount = value});
}

static int ask_largest_tag(void) {
    int *bound, found = 0;
    return REAL(Comm_get_attr)(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found) == MPI_SUCCESS && found ? *bound : INT32_MAX;
}

void check_message(const struct call *call, int peer, int tag) {
    enum { ALWAYS_ALLOWED = 32767 };
    const struct object *comm = living(COMM, call->comm);
    int receives = call->kind != SEND;
    if (!comm || peer == MPI_PROC_NULL)
        return;
    if (!(receives && peer == MPI_ANY_SOURCE) && (peer < 0 || peer >= size_of_comm(comm)))
        forbid(call, "no-such-rank", peer);
    else if (!(receives && tag == MPI_ANY_TAG) && (tag < 0 || (tag > ALWAYS_ALLOWED && tag > ONCE(int, ask_largest_tag()))))
        forbid(call, "tag-out-of-range", tag);
    else if (call->count < 0)
        forbid(call, "negative-count", call->count);
    else
        check_buffer(call);
}

static void check_operator(const struct call *call, MPI_Op op) {
    const struct object *type = datatype_of(call);
    uint32_t floats = (BASIC(LOGICAL, 0) - 1) & ~(BASIC(REAL_NUMBER, 0) - 1), complexes = floats & ~(BASIC(COMPLEX_NUMBER, 0) - 1);
    uint32_t logicals = BASIC(LOGICAL + 1, 0) - BASIC(LOGICAL, 0), excluded = 0;
    if (op == MPI_REPLACE || op == MPI_NO_OP)
        forbid(call, "one-sided-operator", 0);
    else if (op == MPI_SUM || op == MPI_PROD)
        excluded = logicals;
    else if (op == MPI_MAX || op == MPI_MIN)
        excluded = logicals | complexes;
    else if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        excluded = floats;
    else if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR)
        excluded = floats | logicals;
    int is_bitwise = op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR;
    if (excluded && type && type->predefined && ((type->basics & excluded) || (call->type == HANDLE(MPI_BYTE) && !is_bitwise)))
        forbid(call, "undefined-operator", 0);
}

/* Returns a copy of a collective with the data of one side. It has none if that side does not count here. */
static struct call with_side(const struct call *call, struct side side, const struct object *comm, int at_root) {
    struct call copy = *call;
    copy.bytes = 0;
    if (!side.type || (side.use & (at_root ? NOT_AT_ROOT : ONLY_AT_ROOT)) || side.buffer == MPI_IN_PLACE)
        return copy;
    if (side.count < 0)
        forbid(call, "negative-count", side.count);
    set_data(&copy, side.buffer, side.count * (side.use & FOR_EACH ? size_of_comm(comm) : 1), side.type);
    check_buffer(&copy);
    return copy;
}

void check_collective(const struct call *call, const struct object *comm, const struct facts *facts) {
    int rooted = facts->root != NO_ROOT, at_root = world_rank(comm, rooted ? facts->root : 0) == pdbg_trace.rank;
    if (rooted && (facts->root < 0 || facts->root >= size_of_comm(comm))) {
        forbid(call, "no-such-rank", facts->root);
        return;
    }
    if (facts->op)
        check_operator(call, facts->op);
    struct side own = facts->in.use & ONLY_AT_ROOT ? facts->out : facts->in;
    if (rooted && !at_root && own.buffer == MPI_IN_PLACE)
        forbid(call, "in-place-off-root", 0);
    struct call out = with_side(call, facts->out, comm, at_root), in = with_side(call, facts->in, comm, at_root);
    check_apart(&out, &in);
}
