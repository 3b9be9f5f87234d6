/* Wraps the one-sided transfers, for the checks alone. */
#include "checks.h"

#include <stdio.h>

struct transfer {
    struct side out, in; /* at the origin; either may have no datatype */
    int target;
    MPI_Aint at;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Win win;
};

/* The data moves as in a send and a receive, so the end that gets it may have room to spare. */
static void check_side(struct call here, struct side side, const struct call *there, int gets) {
    if (!side.type)
        return;
    set_data(&here, side.buffer, side.count, side.type);
    check_buffer(&here);
    const struct object *type = living(DATATYPE, there->type);
    uint32_t from = basics_in(gets ? there : &here), to = basics_in(gets ? &here : there);
    int64_t spare = gets ? here.bytes - there->bytes : there->bytes - here.bytes;
    int mistyped = is_typed(from) && is_typed(to) && (from & ~to);
    if (side.count < 0)
        forbid(&here, "negative-count", side.count);
    else if (type && (spare || mistyped)) {
        char text[NAME];
        snprintf(text, NAME, "%lld x %.36s", (long long)there->count, type->name);
        notice_with(spare < 0 || mistyped ? SIDES_DIFFER : SIDE_TO_SPARE, &here, (struct particulars){.text = text, .amount = there->bytes});
    }
}

static void check_reach(const struct call *there, const struct target *memory, MPI_Aint at) {
    struct area area;
    int64_t start;
    if (!memory || !bounds_of(there, &area))
        return;
    int wraps = __builtin_mul_overflow((int64_t)at, memory->unit, &start);
    int64_t low = (int64_t)((uint64_t)start + area.low), high = (int64_t)((uint64_t)start + area.high);
    if (wraps || low < 0 || high < low || high > memory->size) {
        char text[NAME];
        snprintf(text, NAME, "%lld to %lld", (long long)low, (long long)high - 1);
        notice_with(OUTSIDE_WINDOW, there, (struct particulars){.text = text, .amount = memory->unit, .limit = memory->size});
    }
}

static struct call check_transfer(struct origin origin, struct transfer t) {
    struct call call = call_from(origin, WINDOW_CALL, HANDLE(t.win), t.target), there;
    const struct object *window = living(WINDOW, call.comm);
    call.flags = ON_WINDOW;
    if (!window || t.target == MPI_PROC_NULL)
        return call;
    if (t.target < 0 || t.target >= size_of_comm(window)) {
        call.peer = NOBODY;
        forbid(&call, "no-such-rank", t.target);
        return call;
    }
    there = call;
    size_of(t.type); /* so that it has a name, even with a count of 0 */
    set_data(&there, NULL, t.count, t.type);
    check_side(call, t.out, &there, 0);
    check_side(call, t.in, &there, 1);
    check_reach(&there, target_of(window, t.target), t.at);
    check_access(&there);
    return there;
}

#define TRANSFER(name, c, arguments, ...)                                                                              \
    struct origin origin = ORIGIN(name);                                                                               \
    if (!checking || !origin.site)                                                                                     \
        return REAL(name##c) arguments;                                                                                \
    struct call call = check_transfer(origin, (struct transfer){__VA_ARGS__, win});                                    \
    int result = REAL(name##c) arguments;                                                                              \
    if (result != MPI_SUCCESS)                                                                                         \
        retract(&call);                                                                                                \
    return result;

#define NONE {0}
#define SIDE(buffer, count, type) {buffer, count, type, 0}
#define OUT(Count) const void *out, Count count, MPI_Datatype type
#define IN(Count) void *in, Count in_count, MPI_Datatype in_type
#define TARGET(Count) int target, MPI_Aint at, Count there_count, MPI_Datatype there_type
#define THERE target, at, there_count, there_type
#define LIST(...) __VA_ARGS__

/* Each has a form with a request. */
#define FORMS(name, rname, c, parameters, arguments, ...)                                                              \
    WRAP(name##c, LIST parameters, MPI_Win win) { TRANSFER(name, c, (LIST arguments, win), __VA_ARGS__, THERE) }       \
    WRAP(rname##c, LIST parameters, MPI_Win win, MPI_Request *request) { TRANSFER(rname, c, (LIST arguments, win, request), __VA_ARGS__, THERE) }

#define TRANSFERS(c, Count)                                                                                            \
    FORMS(Put, Rput, c, (OUT(Count), TARGET(Count)), (out, count, type, THERE), SIDE(out, count, type), NONE)          \
    FORMS(Get, Rget, c, (IN(Count), TARGET(Count)), (in, in_count, in_type, THERE), NONE, SIDE(in, in_count, in_type)) \
    FORMS(Accumulate, Raccumulate, c, (OUT(Count), TARGET(Count), MPI_Op op), (out, count, type, THERE, op), SIDE(out, count, type), NONE) \
    FORMS(Get_accumulate, Rget_accumulate, c, (OUT(Count), IN(Count), TARGET(Count), MPI_Op op),                       \
          (out, count, type, in, in_count, in_type, THERE, op), SIDE(out, count, op == MPI_NO_OP ? 0 : type), SIDE(in, in_count, in_type))

TRANSFERS(, int)
LARGE_COUNTS(TRANSFERS(_c, MPI_Count))

WRAP(Fetch_and_op, const void *out, void *in, MPI_Datatype type, int target, MPI_Aint at, MPI_Op op, MPI_Win win) {
    TRANSFER(Fetch_and_op, , (out, in, type, target, at, op, win), SIDE(out, 1, op == MPI_NO_OP ? 0 : type), SIDE(in, 1, type), target, at, 1, type)
}

WRAP(Compare_and_swap, const void *out, const void *expected, void *in, MPI_Datatype type, int target, MPI_Aint at, MPI_Win win) {
    TRANSFER(Compare_and_swap, , (out, expected, in, type, target, at, win), SIDE(out, 1, type), SIDE(in, 1, type), target, at, 1, type)
}
