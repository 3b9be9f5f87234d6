/* Checks the buffers of calls: against the heap, against each other, and for changes while MPI owns them. */
#include "checks.h"

#include <string.h>

enum { MOST_OWNED = 1024, SMALL = 4096, FIRST_TURNS = 64, EVERY = 16, SITE_BITS = 10, WINDOW_SIZE = 16384, MOST_SUMMED = 1 << 24 };

/* A datatype may join several of the program's objects, unless it is without gaps or is an array's. */
static int is_one_object(const struct call *call, const struct area *area) {
    const struct object *type = datatype_of(call);
    return is_dense(call, area) ||
           (type && call->buffer && type->datatype.first >= 0 && type->datatype.extent >= type->datatype.span && (type->datatype.is_array || call->count > 1));
}

void check_buffer(const struct call *call) {
    struct area area;
    if (!bounds_of(call, &area))
        return;
    if (!area.base && area.low < SMALL) { /* MPI_BOTTOM is NULL too, but its datatypes hold addresses */
        forbid(call, "null-buffer", 0);
        return;
    }
    size_t size = area.high - area.low, room = is_one_object(call, &area) ? heap_room(area.low, size) : size;
    if (room < size)
        notice_with(OVERRUN, call, (struct particulars){.amount = (int64_t)size, .limit = (int64_t)room});
}

void check_apart(const struct call *out, const struct call *in) {
    struct area a, b;
    if (bounds_of(out, &a) && bounds_of(in, &b) && a.base && is_dense(out, &a) && is_dense(in, &b) && shared_bytes(&a, &b))
        forbid(in, "aliased-buffers", shared_bytes(&a, &b));
}

/* Large buffers and those with gaps take long, so of each line's only the first are checked, and then a sample. */
static int is_due(const struct call *call) {
    static int64_t turns[1 << SITE_BITS];
    struct area area;
    if (call->peer == NOBODY || call->partitions || !bounds_of(call, &area))
        return 0;
    if (is_dense(call, &area) ? call->kind == RECEIVE || call->bytes <= SMALL : call->bytes <= SMALL / EVERY)
        return 1;
    int64_t turn = add(&turns[mix(HANDLE(call->site), 0) >> (64 - SITE_BITS)], 1);
    return turn <= FIRST_TURNS || mix((uint64_t)turn, 0) >> 32 < UINT32_MAX / EVERY;
}

/* Each step can be undone, so a change in one word always changes the sum. */
INLINE uint64_t stir(uint64_t sum, uint64_t word) { return ((sum << 23 | sum >> 41) ^ word) * 0x9e3779b97f4a7c15u; }

static uint64_t add_bytes(uint64_t sum, const unsigned char *bytes, size_t size) {
    uint64_t w[4], a = sum, b = 0, c = 0, d = 0;
    for (; size >= sizeof w; bytes += sizeof w, size -= sizeof w) {
        memcpy(w, bytes, sizeof w);
        a = stir(a, w[0]), b = stir(b, w[1]), c = stir(c, w[2]), d = stir(d, w[3]);
    }
    for (; size >= sizeof *w; bytes += sizeof *w, size -= sizeof *w) {
        memcpy(w, bytes, sizeof *w);
        a = stir(a, w[0]);
    }
    while (size--)
        b = stir(b, *bytes++);
    return stir(stir(stir(a, b), c), d);
}

/* Returns 0 if the area cannot be read. Either way of reading gives the same sum. */
static int checksum(const struct area *area, uint64_t *sum) {
    unsigned char copy[WINDOW_SIZE];
    uintptr_t copied = 0, copied_end = 0;
    int plain = is_plain_memory(area->low, area->high - area->low);
    *sum = 0;
    for (int64_t i = 0; i < pieces_in(area); i++) {
        struct piece piece = piece_of(area, i);
        for (uintptr_t at = (uintptr_t)piece.offset, end = at + (uintptr_t)piece.length, n; at < end; at += n) {
            n = end - at < sizeof copy ? end - at : sizeof copy;
            if (!plain && at + n > copied_end) {
                int next_is_near = i + 1 < pieces_in(area) && (uintptr_t)piece_of(area, i + 1).offset - at < sizeof copy;
                size_t ahead = area->high - at < sizeof copy ? area->high - at : sizeof copy;
                copied = at, copied_end = at + read_memory(copy, at, next_is_near ? ahead : n);
                if (at + n > copied_end)
                    return 0;
            }
            *sum = add_bytes(*sum, plain ? (const unsigned char *)at : copy + (at - copied), n);
        }
    }
    return 1;
}

/* The buffers of pending requests. A request is its row, in one state. */
static struct owned {
    const struct call *row;
    uint32_t state, kind;
    struct area area;
    uint64_t sum;
} owned[MOST_OWNED];
static int owned_count;

/* A datatype that names a byte twice may be sent, but not received. */
static void check_entries(const struct call *receive, const struct area *area) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < pieces_in(area); i++)
        bytes += piece_of(area, i).length;
    /* An MPI may leave out the padding of a long double, but never makes the span too short for it. */
    const struct object *type = datatype_of(receive);
    if (bytes < receive->bytes && type && !(type->basics & (BASIC(REAL_NUMBER, 4) | BASIC(COMPLEX_NUMBER, 5) | UNTYPED)))
        forbid(receive, "overlapping-entries", receive->bytes - bytes);
}

static void compare_with_pending(const struct call *receive, const struct area *area) {
    struct call other;
    int64_t shared = 0;
    int same = 0;
    if (area->layout)
        check_entries(receive, area);
    lock_checks();
    for (int i = 0; i < owned_count && (!shared || same); i++) {
        const struct owned *o = &owned[i];
        if (o->kind != RECEIVE || o->area.low >= area->high || area->low >= o->area.high || LOAD(o->row->state) != o->state || (o->row->flags & CANCELLING))
            continue;
        int64_t both = shared_bytes(&o->area, area);
        if (both)
            shared = both, other = *o->row, same = both == receive->bytes && both == other.bytes;
    }
    unlock_checks();
    if (shared)
        notice_with(same ? SAME_BUFFER : OVERLAP, receive, (struct particulars){.amount = shared, .other = &other});
}

void check_overlap(const struct call *receive) {
    struct area area;
    if (is_due(receive) && area_of(receive, &area)) {
        compare_with_pending(receive, &area);
        release_layout(area.layout);
    }
}

void own_buffer(const struct call *row) {
    struct owned o = {row, row->state, row->kind, {0}, 0};
    if ((row->kind != SEND && row->kind != RECEIVE) || (row->flags & PAIRED) || !is_due(row) || !area_of(row, &o.area))
        return;
    if (row->kind == RECEIVE)
        compare_with_pending(row, &o.area);
    else if (!o.area.layout && o.area.high - o.area.low > MOST_SUMMED)
        o.area.high = o.area.low + MOST_SUMMED;
    int keep = row->kind == RECEIVE || checksum(&o.area, &o.sum);
    lock_checks();
    if ((keep = keep && owned_count < MOST_OWNED))
        owned[owned_count++] = o;
    unlock_checks();
    if (!keep)
        release_layout(o.area.layout);
}

int disown_buffer(const struct call *row, uint32_t state, int finished) {
    struct owned o = {0};
    uint64_t sum;
    lock_checks();
    for (int i = owned_count - 1; i >= 0 && !o.row; i--)
        if (owned[i].row == row && owned[i].state == state)
            o = owned[i], owned[i] = owned[--owned_count];
    unlock_checks();
    int changed = finished && o.kind == SEND && checksum(&o.area, &sum) && sum != o.sum;
    release_layout(o.area.layout);
    return changed;
}
