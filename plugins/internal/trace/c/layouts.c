/* Works out which bytes a buffer's datatype takes. Those in its gaps are the program's to use. */
#include "checks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* These bound the work for one layout, and for all of a rank's together. */
enum { WIDEST = 1 << 27, MOST_BYTES = 1 << 24, MOST_PIECES = 1 << 16, BUDGET = 1 << 29, LEAST_COST = 1 << 15 };

void release_layout(struct layout *layout) {
    if (layout && __atomic_sub_fetch(&layout->users, 1, __ATOMIC_ACQ_REL) == 0)
        free(layout);
}

static void set_layout(struct object *type, struct layout *layout) {
    lock_checks();
    struct layout *old = type->datatype.layout;
    type->datatype.layout = layout;
    unlock_checks();
    release_layout(old);
}

void learn_extents(struct object *object, MPI_Datatype type, int combiner) {
    MPI_Count lower = 0, extent = 0, first = 0, span = 0;
    REAL(Type_get_extent_x)(type, &lower, &extent);
    REAL(Type_get_true_extent_x)(type, &first, &span);
    set_layout(object, NULL);
    object->datatype.extent = extent;
    object->datatype.first = first;
    object->datatype.span = span;
    object->datatype.is_array = combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_SUBARRAY;
}

struct object *datatype_of(const struct call *call) {
    struct object *type = call->bytes > 0 ? living(DATATYPE, call->type) : NULL;
    return type && call->generation >= type->born ? type : NULL;
}

int bounds_of(const struct call *call, struct area *area) {
    const struct object *type = datatype_of(call);
    int64_t stretch;
    if (!type || __builtin_mul_overflow(call->count - 1, type->datatype.extent, &stretch))
        return 0;
    uintptr_t base = (uintptr_t)call->buffer, first = base + (uintptr_t)type->datatype.first;
    *area = (struct area){base, first + (uintptr_t)(stretch < 0 ? stretch : 0), first + (uintptr_t)(stretch > 0 ? stretch : 0) + (uintptr_t)type->datatype.span, NULL};
    return 1;
}

int is_dense(const struct call *call, const struct area *area) { return area->high - area->low == (uint64_t)call->bytes; }

/* Lists the runs of bytes that are not 0. Returns NULL if there are too many. */
static struct layout *list_pieces(const unsigned char *bytes, int64_t size, int64_t first) {
    static const unsigned char zeros[256];
    struct layout *layout = malloc(sizeof *layout + MOST_PIECES * sizeof(struct piece)), *kept = NULL;
    int64_t n = 0, at = 0;
    while (layout && at < size && n < MOST_PIECES) {
        while (size - at >= (int64_t)sizeof zeros && memcmp(bytes + at, zeros, sizeof zeros) == 0)
            at += sizeof zeros;
        while (at < size && !bytes[at])
            at++;
        const unsigned char *gap = memchr(bytes + at, 0, (size_t)(size - at));
        int64_t end = gap ? gap - bytes : size;
        if (end > at)
            layout->piece[n++] = (struct piece){first + at, end - at};
        at = end;
    }
    if (layout && at == size && (kept = malloc(sizeof *kept + (size_t)n * sizeof(struct piece)))) {
        memcpy(kept->piece, layout->piece, (size_t)n * sizeof(struct piece));
        kept->pieces = n;
    }
    free(layout);
    return kept;
}

/* MPI itself shows where the data goes, by unpacking bytes that are not 0 into memory of our own. */
static struct layout *find_layout(const struct call *call, const struct area *bounds) {
    static int64_t spent;
    size_t span = bounds->high - bounds->low;
    int64_t first = (int64_t)(bounds->low - bounds->base);
    if (span > WIDEST || call->bytes > MOST_BYTES || LOAD(spent) > BUDGET)
        return NULL;
    add(&spent, (int64_t)span + LEAST_COST);
    struct layout *layout = NULL;
    unsigned char *packed = malloc((size_t)call->bytes), *spread = mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (packed && spread != MAP_FAILED) {
        memset(packed, 0xff, (size_t)call->bytes);
        if (REAL(Unpack)(packed, (int)call->bytes, &(int){0}, (void *)((uintptr_t)spread - (uintptr_t)first), (int)call->count, (MPI_Datatype)(uintptr_t)call->type,
                         MPI_COMM_SELF) == MPI_SUCCESS &&
            (layout = list_pieces(spread, (int64_t)span, first)))
            layout->count = call->count;
    }
    if (spread != MAP_FAILED)
        munmap(spread, span);
    free(packed);
    return layout;
}

int area_of(const struct call *call, struct area *area) {
    struct object *type = datatype_of(call);
    if (!type || !bounds_of(call, area))
        return 0;
    if (is_dense(call, area))
        return 1;
    lock_checks();
    struct layout *known = type->datatype.layout;
    if (known && known->count == call->count)
        __atomic_add_fetch(&(area->layout = known)->users, 1, __ATOMIC_RELAXED);
    unlock_checks();
    if (!area->layout && (area->layout = find_layout(call, area))) {
        area->layout->users = 2;
        set_layout(type, area->layout);
    }
    return area->layout != NULL;
}

int64_t shared_bytes(const struct area *a, const struct area *b) {
    int64_t shared = 0;
    if (a->low >= b->high || b->low >= a->high)
        return 0;
    for (int64_t i = 0, j = 0; i < pieces_in(a) && j < pieces_in(b);) {
        struct piece p = piece_of(a, i), q = piece_of(b, j);
        int64_t p_end = p.offset + p.length, q_end = q.offset + q.length;
        int64_t both = (p_end < q_end ? p_end : q_end) - (p.offset > q.offset ? p.offset : q.offset);
        shared += both > 0 ? both : 0;
        p_end < q_end ? i++ : j++;
    }
    return shared;
}
