/* What the checks of `pdbg run --check` share. None of this is called without them. */
#pragma once
#include "trace.h"

#pragma GCC visibility push(hidden)

/* check.c */

void agree(struct call *call, MPI_Comm comm);
/* Compares a collective's data with the other count and datatype that it was given. */
void compare_sides(const struct call *call, MPI_Count count, MPI_Datatype type);
/* Reports whether all members of a communicator are of this job, and so run the checks. */
int is_checked(const struct object *comm);
/* One lock guards the checks' own tables. No call of MPI is made under it. */
void lock_checks(void);
void unlock_checks(void);

/* Returns how many ranks can be named on a communicator or a window. */
INLINE int size_of_comm(const struct object *comm) { return (int)comm->size; }

INLINE int is_typed(uint32_t basics) { return basics && !(basics & UNTYPED); }

/* memory.c */

void find_heap_library(void);
/* Returns how many of size bytes lie before the end of a block of malloc's. */
size_t heap_room(uintptr_t start, size_t size);

/* layouts.c */

struct piece {
    int64_t offset, length;
};

/* The bytes that some number of a datatype's elements take, in rising order. */
struct layout {
    int64_t users, count, pieces;
    struct piece piece[];
};

/* The bytes of a call's buffer. Without a layout they are all from low to high. */
struct area {
    uintptr_t base, low, high;
    struct layout *layout;
};

void learn_extents(struct object *object, MPI_Datatype type, int combiner);
/* Returns the datatype of a call that has data, or NULL. */
struct object *datatype_of(const struct call *call);
/* Sets the bounds of a call's data, gaps included. Returns 0 if they are not known. */
int bounds_of(const struct call *call, struct area *area);
int is_dense(const struct call *call, const struct area *area);
/* Is for a call that MPI has accepted. Returns 0 if it has no area, or that would cost too much. */
int area_of(const struct call *call, struct area *area);
void release_layout(struct layout *layout);
/* Returns how many bytes two areas share. */
int64_t shared_bytes(const struct area *a, const struct area *b);

INLINE int64_t pieces_in(const struct area *a) { return a->layout ? a->layout->pieces : 1; }

/* Its offset is an address. */
INLINE struct piece piece_of(const struct area *a, int64_t i) {
    if (!a->layout)
        return (struct piece){(int64_t)a->low, (int64_t)(a->high - a->low)};
    return (struct piece){(int64_t)a->base + a->layout->piece[i].offset, a->layout->piece[i].length};
}

/* buffers.c */

/* Checks that a call's data has a place: it is not at NULL, and stays inside its block of the heap. */
void check_buffer(const struct call *call);
/* Checks that what one call sends and what it receives lie apart. */
void check_apart(const struct call *out, const struct call *in);
/* Sets a receive that MPI has accepted against the pending ones. */
void check_overlap(const struct call *receive);
/* A request owns its buffer from the first of these to the second. An unfinished one is not checked. */
void own_buffer(const struct call *row);
/* Reports whether a send's buffer has changed. */
int disown_buffer(const struct call *row, uint32_t state, int finished);

/* arguments.c */

/* Package explain has the words for each rule. */
void forbid(const struct call *call, const char *rule, int64_t value);
void check_message(const struct call *call, int peer, int tag);
void check_collective(const struct call *call, const struct object *comm, const struct facts *facts);

/* races.c */

/* Gives a receive its place in the order of the rank's calls. */
void post_receive(struct call *receive);
/* Takes a finished receive as it was posted, and the status that a wildcard got. */
void finish_receive(const struct call *receive, const MPI_Status *status, int ignored);
void note_send(struct envelope *e, const struct call *send);
/* The rank has learnt something from other ranks, or may have. */
void hear_from_anyone(void);
int has_heard_since(const struct call *receive);
/* All members of a communicator have come to its latest collective, or to its making. */
void meet_members(struct object *comm);
/* The program looks at what has arrived, or takes a receive back, so its later receives may depend on that. */
void forget_wildcards(void);

/* leaks.c */

INLINE struct origin origin_of(const struct call *call) { return (struct origin){call->name, call->site, call->stack}; }
void made_handle(enum handle_kind kind, uint64_t handle, struct origin origin);
void freed_handle(enum handle_kind kind, uint64_t handle);

/* epochs.c */

/* Is collective. A dynamic window has a unit of 0. */
void learn_window(MPI_Win win, MPI_Comm comm, MPI_Aint size, MPI_Aint unit);
void forget_window(void);
int has_windows(void);
void check_window_memory(const struct call *call, const void *base, MPI_Aint size, MPI_Aint unit, int allocates);
void check_fence(const struct call *call, int promise);
/* Takes a call that opens any other epoch. */
void check_opening(const struct call *call, uint64_t part);
/* Checks that a transfer is in an epoch, and notes in which. */
void check_access(const struct call *transfer);
/* Notices the epochs of a window that is about to be freed. */
void check_epochs(uint64_t win);

struct target {
    int64_t size, unit;
};

/* Returns NULL if the memory of that member is not known. */
const struct target *target_of(const struct object *window, int member);

#pragma GCC visibility pop
