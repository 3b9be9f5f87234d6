/* What the wrappers share. All that a message passes through is inline, and
 * takes no lock and allocates nothing.
 *
 * The library wraps the PMPI_ names as well as the MPI_ ones, since Open MPI's
 * Fortran bindings call those. It is not linked to MPI, so that it does nothing
 * in a launcher or a shell that inherits LD_PRELOAD. It communicates only for the
 * checks of checks.h. */
#pragma once
#define _GNU_SOURCE
#include <mpi.h>
#include <stddef.h>
#include <time.h>

#include "record.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define COLD __attribute__((noinline, cold))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define HANDLE(handle) ((uint64_t)(uintptr_t)(handle))

/* The build sets the HAS_ macros by the symbols that MPI's library exports, since
 * MPI_VERSION does not tell: Intel MPI has had MPI 4's calls while it said 3. */
#ifdef HAS_MPI_4
#define SINCE_MPI_4(...) __VA_ARGS__
#else
#define SINCE_MPI_4(...)
#endif
#ifdef HAS_LARGE_COUNTS
#define LARGE_COUNTS(...) __VA_ARGS__
#else
#define LARGE_COUNTS(...)
#endif

#pragma GCC visibility push(hidden)

/* symbols.c */

struct span {
    uintptr_t start, size;
};
extern struct span libraries[2]; /* MPI's and this one */
INLINE int is_within(struct span span, const void *address) { return (uintptr_t)address - span.start < span.size; }
struct span code_around(void *function);
/* Returns a handle for dlsym, or NULL. */
void *module_around(const void *address);
COLD void *find_function(const char *name, const void *caller);
COLD void *find_variable(const char *name);

#define ONCE(Type, value)                                                                                              \
    ({                                                                                                                 \
        static Type kept_;                                                                                             \
        Type now_ = LOAD(kept_);                                                                                       \
        if (UNLIKELY(!now_))                                                                                           \
            STORE(kept_, now_ = (value));                                                                              \
        now_;                                                                                                          \
    })
/* mpi.h may not declare all that the library has, so the type is that of a wrapper. */
#define REAL_LIKE(wrapper, name) ONCE(__typeof__(wrapper) *, find_function("PMPI_" #name, NULL))
#define REAL(name) ONCE(__typeof__(PMPI_##name) *, find_function("PMPI_" #name, NULL))

/* Open MPI's constants are the addresses of its variables. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(Type, name) ((Type)ONCE(void *, find_variable(#name)))

#include "entry.h"

/* layers.c */

/* The call that a thread is passing through a layer. What the layer calls counts as the caller's. */
struct passing {
    const void *caller;
    struct span layer_code;
};
extern PER_THREAD struct passing passing;
/* Is the path of a layer whose calls go past the wrappers, or NULL. */
extern const char *bypassing_layer;
void find_layers(const void *caller);
const void *caller_of_layer(const void *from);

/* An origin is a call of a wrapper. One that MPI itself made has no site, and
 * is not recorded. */
struct origin {
    const char *name;
    const void *site, *stack;
};

extern PER_THREAD const void *fortran_site;

INLINE const void *site_of(const void *from) {
    if (UNLIKELY(fortran_site)) {
        from = fortran_site;
        fortran_site = NULL;
        return from;
    }
    if (UNLIKELY(passing.caller))
        from = caller_of_layer(from);
    return is_within(libraries[0], from) || is_within(libraries[1], from) ? NULL : from;
}

#define ORIGIN(name) ((struct origin){"MPI_" #name, site_of(__builtin_return_address(0)), __builtin_frame_address(0)})

/* tables.c */

extern __attribute__((visibility("protected"))) struct record pdbg_trace;
extern int strict, checking, threaded;
void set_checking(int on);
/* The checks leave an empty send alone: it needs no buffer, and well-known programs rely on that. */
#define IS_STRICT(count) UNLIKELY(strict && ((count) > 0 || !checking))
extern PER_THREAD struct thread *own_thread;

enum { REQUEST_BITS = 16, OBJECT_BITS = 10, ENVELOPE_BITS = 11 };
extern uint32_t request_buckets[1 << REQUEST_BITS], object_buckets[1 << OBJECT_BITS], envelope_buckets[1 << ENVELOPE_BITS];

/* A shape is all that tells one table from another. */
struct shape {
    struct table *table;
    uint32_t *buckets;
    int bits;
    size_t row_size, capacity;
};
#define REQUEST_TABLE ((struct shape){&pdbg_trace.requests, request_buckets, REQUEST_BITS, sizeof(struct request), REQUESTS})
#define OBJECT_TABLE ((struct shape){&pdbg_trace.objects, object_buckets, OBJECT_BITS, sizeof(struct object), OBJECTS})
#define ENVELOPE_TABLE ((struct shape){&pdbg_trace.envelopes, envelope_buckets, ENVELOPE_BITS, sizeof(struct envelope), ENVELOPES})

INLINE uint64_t mix(uint64_t a, uint64_t b) {
    const uint64_t odd = 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    uint64_t x = (a + 1) * odd;
    return ((x ^ x >> 32) + b) * odd;
}

INLINE uint64_t hash_text(const char *text) {
    uint64_t sum = 0;
    while (*text)
        sum = mix(sum, (uint64_t)*text++);
    return sum;
}

INLINE uint32_t *bucket(struct shape s, uint64_t handle, uint64_t part) { return &s.buckets[mix(handle, part) >> (64 - s.bits)]; }

INLINE void *find_row(struct shape s, uint64_t handle, uint64_t part) {
    for (uint32_t i = LOAD(*bucket(s, handle, part)); i;) {
        struct node *node = (struct node *)((char *)s.table->rows + i * s.row_size);
        if (node->handle == handle && node->part == part)
            return node;
        i = node->next;
    }
    return NULL;
}

/* A table takes memory only as its rows are used. */
void reserve(struct table *table, size_t row_size, size_t capacity);
/* Returns NULL if the table is full. */
void *add_row(struct shape s, uint64_t handle, uint64_t part);

INLINE void *row_for(struct shape s, uint64_t handle, uint64_t part) {
    void *row = find_row(s, handle, part);
    if (UNLIKELY(!row) && !(row = add_row(s, handle, part)))
        pdbg_trace.dropped = 1;
    return row;
}

/* The threads that find no room in the table share one row. */
extern struct thread unlisted;
COLD struct thread *enrol(void);

INLINE struct thread *me(void) { return UNLIKELY(!own_thread) ? enrol() : own_thread; }

/* Only MPI_THREAD_MULTIPLE pays for atomic updates. */
INLINE int64_t add(int64_t *counter, int64_t n) {
    return UNLIKELY(threaded) ? __atomic_add_fetch(counter, n, __ATOMIC_RELAXED) : (*counter += n);
}

/* Moves a call on from a state, unless another thread has. */
INLINE int change(struct call *call, uint32_t from, uint32_t to) {
    if (UNLIKELY(threaded))
        return __atomic_compare_exchange_n(&call->state, &from, to, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    if (call->state != from)
        return 0;
    STORE(call->state, to);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return 1;
}

INLINE uint32_t with_status(uint32_t state, uint32_t status) { return (state & ~(uint32_t)STATUS) | status; }

/* objects.c */

/* Returns the object that a handle stands for now, or NULL. */
INLINE struct object *living(enum sort sort, uint64_t handle) {
    struct object *object = find_row(OBJECT_TABLE, handle, sort);
    return object && LOAD(object->born) && !object->died ? object : NULL;
}

/* Sets last_type. */
void look_up_datatype(MPI_Datatype type);
void learn_group(MPI_Group group);
void learn_world(void);
void forget_world(void);
/* Learns a new communicator's members. Its seed is the same on all of them. */
void learn_comm(MPI_Comm comm, uint64_t seed);
/* The same for one whose members had no communicator in common. */
void learn_unrelated_comm(MPI_Comm comm, int tag);
/* Makes a communicator or a window with the members of the parent. */
void derive(enum sort sort, uint64_t handle, const struct object *parent);
void bury(enum sort sort, uint64_t handle);
void set_name(enum sort sort, uint64_t handle, const char *name);
/* Returns the world rank of a peer, or NOBODY. */
int world_rank(const struct object *comm, int peer);

/* What a thread looked up last holds until an object is born or dies. */
struct memo {
    uint64_t handle, part;
    uint32_t generation;
    union {
        int64_t size;
        struct envelope *envelope;
    };
};
extern PER_THREAD struct memo last_type, last_envelope[2];

INLINE int64_t size_of(MPI_Datatype type) {
    if (UNLIKELY(last_type.handle != HANDLE(type) || last_type.generation != pdbg_trace.generation))
        look_up_datatype(type);
    return last_type.size;
}

/* Calls */

/* This clock is one load. Even the coarse one takes three times as long, which
 * is more than a short message can bear. */
INLINE int64_t now(void) { return time(NULL); }

/* Sets all but the state and the time. */
INLINE void set_call(struct call *call, struct origin origin, enum kind kind, uint64_t comm, int peer) {
    call->generation = pdbg_trace.generation;
    call->kind = kind;
    call->mode = call->flags = call->peeked = 0;
    call->partitions = call->tag = 0;
    call->peer = peer;
    call->name = origin.name;
    call->site = origin.site;
    call->stack = origin.stack;
    call->buffer = NULL;
    call->comm = comm;
    call->type = 0;
    call->count = call->bytes = call->number = 0;
}

INLINE struct call call_from(struct origin origin, enum kind kind, uint64_t comm, int peer) {
    struct call call;
    call.state = UNUSED;
    call.time = now();
    set_call(&call, origin, kind, comm, peer);
    return call;
}

INLINE void set_data(struct call *call, const void *buffer, MPI_Count count, MPI_Datatype type) {
    call->buffer = buffer;
    call->count = count;
    call->type = HANDLE(type);
    call->bytes = __builtin_expect(count > 0, 1) ? (int64_t)((uint64_t)count * (uint64_t)size_of(type)) : 0;
    call->generation = pdbg_trace.generation;
}

/* Copies a call to a row that no other thread writes to. */
INLINE struct call *publish(struct call *row, struct call call, uint32_t state) {
    call.state = with_status(state, WRITING);
    STORE(row->state, call.state);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    *row = call;
    STORE(row->state, state);
    return row;
}

/* Returns the thread's next row for a recent call, to be written to. */
INLINE struct call *next_recent(void) {
    struct thread *t = me();
    struct call *row = &t->recent[t->next++ % RECENT];
    __asm__("" : "+r"(row)); /* or GCC works the address out anew for each field */
    STORE(row->state, WRITING);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return row;
}

INLINE struct call *note(struct call call, uint32_t status) { return publish(next_recent(), call, status); }

/* enter and leave go round a blocking call. */
INLINE struct call *enter(struct call call) { return note(call, LIVE); }

COLD void failed(const struct call *call, int result);

INLINE int leave(struct call *call, int result) {
    if (call)
        STORE(call->state, DONE);
    if (UNLIKELY(result != MPI_SUCCESS) && call)
        failed(call, result);
    return result;
}

/* requests.c */

/* Gives a call its row among the requests, with a status. Returns NULL if it gets none. */
struct call *remember(uint64_t handle, uint64_t part, const struct call *call, uint32_t status);
/* Adds the other half to the request that was just remembered. */
void remember_second_half(uint64_t handle, const struct call *call);
/* Tells the checks of a request that has just become live. */
void check_start(struct call *row);
/* Keeps a send that may go on without a request. */
void keep_unplaced(const struct call *call);

/* basics.c */

struct envelope_of_type {
    int combiner, integers, addresses, types;
};
struct envelope_of_type describe_datatype(MPI_Datatype type);
uint32_t basics_of(MPI_Datatype type);
/* Returns those of a call's data: none if it has none. */
uint32_t basics_in(const struct call *call);

/* notices.c */

/* Keeps the first notice of a kind from each site. */
COLD void notice(enum notice_kind kind, const struct call *call, const char *text);

/* Which of these a notice has depends on its kind. */
struct particulars {
    const char *text;
    int64_t amount, limit;
    const struct call *other;
};
COLD void notice_with(enum notice_kind kind, const struct call *call, struct particulars p);
/* Takes back the notices about a call that MPI has refused: the program has been told. */
COLD void retract(const struct call *call);
void look_for_nan(const struct call *call, const void *input);

/* memory.c */

/* Reports whether memory is surely there, and no GPU's: on the thread's stack, or below the break. */
int is_plain_memory(uintptr_t start, size_t size);
/* Returns how many bytes it has copied: none of those that may be on a GPU. */
size_t read_memory(void *copy, uintptr_t start, size_t size);

/* check.c; checks.h has the rest */

void count_for_checks(struct envelope *e, const struct call *call);

/* roll.c */

/* These go round MPI_Init. Afterwards the checks are on in all ranks or in none. */
void announce_start(void);
void call_roll(void);

/* python.c */

void follow_python(void);

/* ledger.c */

INLINE uint64_t peer_and_tag(const struct call *call) { return (uint64_t)(uint32_t)call->peer << 32 | (uint32_t)call->tag; }

INLINE void count_in(struct envelope *e, const struct call *call, enum kind kind, int n) {
    if (kind == SEND) {
        e->site = call->site;
        e->bytes = call->bytes;
    }
    add(kind == SEND ? &e->sent : &e->received, n);
    if (UNLIKELY(checking))
        count_for_checks(e, call);
}

/* Sets last_envelope too. */
void look_up_and_count(const struct call *call, int n);

/* Counts messages towards those that the rank has sent or received. */
INLINE void count_messages(const struct call *call, enum kind kind, int n) {
    const struct memo *last = &last_envelope[kind == SEND];
    if (UNLIKELY(last->handle != call->comm || last->part != peer_and_tag(call) || last->generation != call->generation || !last->envelope))
        look_up_and_count(call, n);
    else
        count_in(last->envelope, call, kind, n);
}

INLINE int is_wild(const struct call *call) { return (call->peer == ANY || call->tag == ANY) && call->kind == RECEIVE && call->peer != NOBODY; }

/* Is for a send or a receive that MPI itself seems to have made. On one of the
 * program's communicators it is a callback's tail call, which is not recorded. */
COLD void unrecorded(MPI_Comm comm);

/* Gives a finished receive with a wildcard the envelope that it matched. */
void resolve(struct call *call, const MPI_Status *status);

/* callers.c */

void load_unwinder(void);
void find_callers(struct origin origin, const void *callers[CALLERS]);

/* collectives.c */

#define NO_ROOT MPI_PROC_NULL

/* One side of a call: what it sends, or what it receives. */
struct side {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    enum { ONLY_AT_ROOT = 1, NOT_AT_ROOT = 2, FOR_EACH = 4 } use; /* without a root, rank 0 stands for it */
};

/* What all members of a collective must agree on, and its buffers. */
struct facts {
    int root;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
    const void *input; /* of a reduction */
    /* A member that both sends and receives a share gives that twice. */
    MPI_Count other_count;
    MPI_Datatype other_type;
    struct side out, in;
};
#define ROOTED_AT(rank) ((struct facts){.root = rank})

/* Numbers a collective on its communicator or window, and returns its call. */
struct call collective(struct origin origin, enum sort sort, uint64_t handle, struct facts facts);
/* Returns NULL for a call of MPI's own. */
struct call *enter_collective(struct origin origin, enum sort sort, uint64_t handle, struct facts facts);

/* hold.c */

int64_t clock_ms(void);
void pdbg_hold(void);

/* watch.c */

void start_watch_thread(void);
void await_watcher(int ending);

#pragma GCC visibility pop
