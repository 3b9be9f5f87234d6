/* Counts the handles that each line of the program has made and not freed. */
#include "checks.h"

#include <stdlib.h>

enum { HANDLES = 1 << 20, HANDLE_BITS = 14, MAKER_BITS = 8 };

/* A library may give out one handle many times, and each needs its own free. */
struct held {
    struct node node; /* its part is the kind */
    struct making {
        struct maker *maker;
        int64_t times;
        struct making *earlier;
    } *latest;
};

static struct table handles;
static uint32_t handle_buckets[1 << HANDLE_BITS], maker_buckets[1 << MAKER_BITS];
#define HANDLE_TABLE ((struct shape){&handles, handle_buckets, HANDLE_BITS, sizeof(struct held), HANDLES})
#define MAKER_TABLE ((struct shape){&pdbg_trace.makers, maker_buckets, MAKER_BITS, sizeof(struct maker), MAKERS})

static void *row_in(struct shape s, uint64_t handle, uint64_t part) {
    if (!s.table->rows)
        reserve(s.table, s.row_size, s.capacity);
    void *row = find_row(s, handle, part);
    return row ? row : add_row(s, handle, part);
}

void made_handle(enum handle_kind kind, uint64_t handle, struct origin origin) {
    lock_checks();
    struct maker *maker = origin.site ? row_in(MAKER_TABLE, HANDLE(origin.site), kind) : NULL;
    struct held *held = maker ? row_in(HANDLE_TABLE, handle, kind) : NULL;
    struct making *fresh;
    if (held && !(held->latest && held->latest->maker == maker) && (fresh = malloc(sizeof *fresh))) {
        *fresh = (struct making){maker, 0, held->latest};
        held->latest = fresh;
    }
    if (held && held->latest && held->latest->maker == maker) {
        held->latest->times++;
        maker->name = origin.name;
        maker->made++;
        STORE(maker->held, maker->held + 1);
    }
    unlock_checks();
}

void freed_handle(enum handle_kind kind, uint64_t handle) {
    lock_checks();
    struct held *held = find_row(HANDLE_TABLE, handle, kind);
    struct making *latest = held ? held->latest : NULL;
    if (latest) {
        latest->maker->held--;
        if (--latest->times == 0) {
            held->latest = latest->earlier;
            free(latest);
        }
    }
    unlock_checks();
}

#define MAKING(name, c, made, kind, Handle, is_real)                                                                   \
    WRAP_LOOSELY(name##c, ANY_PARAMETERS) {                                                                            \
        struct origin origin = ORIGIN(name);                                                                           \
        int result = REAL_LIKE(wrap_##name##c, name##c)(ANY_ARGUMENTS);                                                \
        const Handle *handle = (void *[]){ANY_ARGUMENTS}[made];                                                        \
        if (checking && result == MPI_SUCCESS && (is_real))                                                            \
            made_handle(kind, HANDLE(*handle), origin);                                                                \
        return result;                                                                                                 \
    }

/* The number is the place of the new handle among the arguments. */
#define DATATYPE_MAKER(name, suffix, made) MAKING(name, suffix, made, DATATYPE_HANDLE, MPI_Datatype, 1)
#define GROUP_MAKER(name, made) MAKING(name, , made, GROUP_HANDLE, MPI_Group, *handle != MPI_GROUP_EMPTY && *handle != MPI_GROUP_NULL)

#define MAKERS_WITH_COUNTS(suffix)                                                                                     \
    DATATYPE_MAKER(Type_contiguous, suffix, 2)                                                                         \
    DATATYPE_MAKER(Type_vector, suffix, 4)                                                                             \
    DATATYPE_MAKER(Type_create_hvector, suffix, 4)                                                                     \
    DATATYPE_MAKER(Type_indexed, suffix, 4)                                                                            \
    DATATYPE_MAKER(Type_create_hindexed, suffix, 4)                                                                    \
    DATATYPE_MAKER(Type_create_indexed_block, suffix, 4)                                                               \
    DATATYPE_MAKER(Type_create_hindexed_block, suffix, 4)                                                              \
    DATATYPE_MAKER(Type_create_struct, suffix, 4)                                                                      \
    DATATYPE_MAKER(Type_create_subarray, suffix, 6)                                                                    \
    DATATYPE_MAKER(Type_create_darray, suffix, 9)                                                                      \
    DATATYPE_MAKER(Type_create_resized, suffix, 3)                                                                     \
    MAKING(Op_create, suffix, 2, OPERATOR_HANDLE, MPI_Op, 1)

MAKERS_WITH_COUNTS()
LARGE_COUNTS(MAKERS_WITH_COUNTS(_c))
DATATYPE_MAKER(Type_dup, , 1)

GROUP_MAKER(Comm_group, 1)
GROUP_MAKER(Comm_remote_group, 1)
GROUP_MAKER(Win_get_group, 1)
GROUP_MAKER(Group_incl, 3)
GROUP_MAKER(Group_excl, 3)
GROUP_MAKER(Group_range_incl, 3)
GROUP_MAKER(Group_range_excl, 3)
GROUP_MAKER(Group_union, 2)
GROUP_MAKER(Group_intersection, 2)
GROUP_MAKER(Group_difference, 2)

WRAP(Op_free, MPI_Op *op) {
    if (checking && op)
        freed_handle(OPERATOR_HANDLE, HANDLE(*op));
    return REAL(Op_free)(op);
}
