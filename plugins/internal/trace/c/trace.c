/* pdbg's tracing library. It records each live send and receive in the rank's
 * own memory, where the trace plug-in reads it. See record.go for the reader.
 *
 * It wraps the PMPI_ names as well as the MPI_ ones, since Open MPI's Fortran
 * bindings call those, and it is not linked to MPI, so that it does nothing in
 * a launcher or a shell that inherits LD_PRELOAD. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { FORMAT = 1, CAPACITY = 1 << 20, BUCKETS = 1 << 16, FEW = 64 };
enum kind { FREE, SEND, RECEIVE, PROBE };
enum mode { NO_MODE, STANDARD, SYNCHRONOUS, BUFFERED, READY };

struct entry {
    uint8_t kind, mode, persistent, unused;
    int32_t thread; /* of a blocking call; 0 for a request */
    uint64_t request, comm, site, buffer, bytes;
    int32_t peer, tag; /* -1 is a wildcard */
    uint32_t next;     /* in a bucket or the free list */
    uint32_t spare;
};

/* Entry 0 is never listed: it takes what there is no room for. */
EXPORT struct {
    uint32_t format, entry_size;
    struct entry *entries;
    uint64_t used, posted, dropped;
} pdbg_trace = {FORMAT, sizeof(struct entry), NULL, 1, 0, 0};

static uint32_t buckets[BUCKETS], free_list;
static int strict, threaded;
static char busy;

PER_THREAD void *fortran_site;
PER_THREAD struct entry *own[2]; /* for the halves of a blocking call */

static void *mpi_library(void) { return dlopen(LIBMPI, RTLD_LAZY | RTLD_NOLOAD); }

static __attribute__((noinline, cold)) void *find(const char *name) {
    void *library = mpi_library();
    if (!library) {
        fprintf(stderr, "pdbg: the tracing library was built for %s, which this program does not use; "
                        "pass the program's own mpicc with --mpicc\n", LIBMPI);
        _exit(125);
    }
    /* Python loads MPI out of RTLD_NEXT's sight. */
    void *function = dlsym(RTLD_NEXT, name);
    if (!function && !(function = dlsym(library, name))) {
        fprintf(stderr, "pdbg: the MPI library has no %s\n", name);
        _exit(125);
    }
    return function;
}

#define REAL(name)                                                                                                    \
    ({                                                                                                                \
        static __typeof__(name) *function;                                                                            \
        if (UNLIKELY(!function))                                                                                      \
            function = find(#name);                                                                                   \
        function;                                                                                                     \
    })

/* Only MPI_THREAD_MULTIPLE needs the lock. */
INLINE void lock(void) {
    while (UNLIKELY(threaded) && __atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
        ;
}

INLINE void unlock(void) {
    if (UNLIKELY(threaded))
        __atomic_clear(&busy, __ATOMIC_RELEASE);
}

static __attribute__((constructor)) void set_up(void) {
    const char *value = getenv("PDBG_STRICT_SENDS");
    strict = value && strcmp(value, "1") == 0;
    threaded = 1; /* until MPI_Init says otherwise, which a session never does */
    pdbg_trace.entries = mmap(NULL, CAPACITY * sizeof(struct entry), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pdbg_trace.entries == MAP_FAILED) {
        static struct entry overflow;
        pdbg_trace.entries = &overflow;
        pdbg_trace.used = CAPACITY;
    }
}

INLINE uint32_t take(void) {
    uint32_t i = free_list;
    if (i)
        free_list = pdbg_trace.entries[i].next;
    else if (pdbg_trace.used < CAPACITY)
        i = (uint32_t)pdbg_trace.used++;
    else
        pdbg_trace.dropped++;
    return i;
}

struct operation {
    enum kind kind;
    enum mode mode;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int peer, tag;
    MPI_Comm comm;
};

/* The Fortran wrappers below say where their caller is. */
#define SITE (UNLIKELY(fortran_site) ? fortran_site : __builtin_return_address(0))

/* Asking for the size of a bad datatype would blame the error on the wrong call. */
INLINE uint64_t size_of(struct operation op) {
    MPI_Count size = 0;
    if (op.count > 0 && op.type)
        REAL(PMPI_Type_size_x)(op.type, &size);
    return (uint64_t)(size * op.count);
}

INLINE void fill(struct entry *e, struct operation op, uint64_t bytes, void *site) {
    e->mode = op.mode;
    e->comm = (uintptr_t)op.comm;
    e->site = (uintptr_t)site;
    e->buffer = (uintptr_t)op.buffer;
    e->bytes = bytes;
    e->peer = op.peer == MPI_ANY_SOURCE ? -1 : op.peer;
    e->tag = op.tag == MPI_ANY_TAG ? -1 : op.tag;
    pdbg_trace.posted++;
    __atomic_store_n(&e->kind, op.peer == MPI_PROC_NULL ? FREE : op.kind, __ATOMIC_RELEASE);
}

static __attribute__((noinline, cold)) void enrol(void) {
    lock();
    for (int half = 0; half < 2; half++) {
        own[half] = &pdbg_trace.entries[take()];
        own[half]->thread = (int32_t)syscall(SYS_gettid);
        own[half]->persistent = 0;
    }
    unlock();
}

INLINE void enter(int half, struct operation op, void *site) {
    if (UNLIKELY(!own[1]))
        enrol();
    fill(own[half], op, size_of(op), site);
}

INLINE int leave(int result) {
    own[0]->kind = own[1]->kind = FREE;
    return result;
}

INLINE uint32_t *bucket(MPI_Request request) {
    return &buckets[(uint64_t)(uintptr_t)request * 0x9e3779b97f4a7c15u >> 48];
}

INLINE int remember(int result, MPI_Request *request, int persistent, struct operation op, void *site) {
    if (UNLIKELY(result != MPI_SUCCESS))
        return result;
    uint64_t bytes = size_of(op);
    lock();
    uint32_t i = take(), *head = bucket(*request);
    if (i) {
        struct entry *e = &pdbg_trace.entries[i];
        e->request = (uintptr_t)*request;
        e->persistent = (uint8_t)persistent;
        e->thread = 0;
        e->next = *head;
        *head = i;
        fill(e, op, bytes, site);
    }
    unlock();
    return result;
}

/* Returns the link to a request's entry, or NULL. Another thread may have been
 * given the same handle already, so with threads it is the oldest. */
INLINE uint32_t *link_to(MPI_Request request) {
    uint32_t *found = NULL;
    for (uint32_t *link = bucket(request); *link && (threaded || !found); link = &pdbg_trace.entries[*link].next)
        if (pdbg_trace.entries[*link].request == (uintptr_t)request)
            found = link;
    return found;
}

/* MPI changes the handles of the requests that it frees. */
INLINE void forget(int count, const MPI_Request *before, const MPI_Request *after) {
    for (int n = 0; n < count; n++) {
        if (before[n] == after[n])
            continue;
        lock();
        uint32_t *link = link_to(before[n]);
        if (link) {
            uint32_t i = *link;
            struct entry *e = &pdbg_trace.entries[i];
            e->kind = FREE;
            *link = e->next;
            e->next = free_list;
            free_list = i;
        }
        unlock();
    }
}

INLINE int restarted(int result, int count, const MPI_Request *requests, void *site) {
    for (int n = 0; result == MPI_SUCCESS && n < count; n++) {
        lock();
        uint32_t *link = link_to(requests[n]);
        if (link)
            pdbg_trace.entries[*link].site = (uintptr_t)site;
        pdbg_trace.posted++;
        unlock();
    }
    return result;
}

#define WRAP(name, ...)                                                                                               \
    EXPORT int MPI_##name(__VA_ARGS__) __attribute__((alias("PMPI_" #name)));                                         \
    EXPORT int PMPI_##name(__VA_ARGS__)

#define OPERATION(kind, mode) ((struct operation){kind, mode, buffer, count, type, peer, tag, comm})
#define PARAMETERS(Buffer, Count) Buffer buffer, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ARGUMENTS buffer, count, type, peer, tag, comm

/* With PDBG_STRICT_SENDS the function `stricter` does the work. */
#define BLOCKING_SEND(name, stricter, mode, Count)                                                                    \
    WRAP(name, PARAMETERS(const void *, Count)) {                                                                     \
        enter(0, OPERATION(SEND, mode), SITE);                                                                        \
        return leave((strict ? REAL(PMPI_##stricter) : REAL(PMPI_##name))(ARGUMENTS));                                \
    }

#define REQUEST(name, stricter, Buffer, kind, mode, persistent, Count)                                                \
    WRAP(name, PARAMETERS(Buffer, Count), MPI_Request *request) {                                                     \
        int result = (strict ? REAL(PMPI_##stricter) : REAL(PMPI_##name))(ARGUMENTS, request);                        \
        return remember(result, request, persistent, OPERATION(kind, mode), SITE);                                    \
    }

#define SENDS(Send, Isend, Ssend, Issend, mode, c, Count)                                                             \
    BLOCKING_SEND(Send##c, Ssend##c, mode, Count)                                                                     \
    REQUEST(Isend##c, Issend##c, const void *, SEND, mode, 0, Count)                                                  \
    REQUEST(Send##_init##c, Ssend##_init##c, const void *, SEND, mode, 1, Count)

#define POINT_TO_POINT(c, Count)                                                                                      \
    SENDS(Send, Isend, Ssend, Issend, STANDARD, c, Count)                                                             \
    SENDS(Ssend, Issend, Ssend, Issend, SYNCHRONOUS, c, Count)                                                        \
    SENDS(Bsend, Ibsend, Bsend, Ibsend, BUFFERED, c, Count)                                                           \
    SENDS(Rsend, Irsend, Rsend, Irsend, READY, c, Count)                                                              \
    REQUEST(Irecv##c, Irecv##c, void *, RECEIVE, NO_MODE, 0, Count)                                                   \
    REQUEST(Recv_init##c, Recv_init##c, void *, RECEIVE, NO_MODE, 1, Count)                                           \
    WRAP(Recv##c, PARAMETERS(void *, Count), MPI_Status *status) {                                                    \
        enter(1, OPERATION(RECEIVE, NO_MODE), SITE);                                                                  \
        return leave(REAL(PMPI_Recv##c)(ARGUMENTS, status));                                                          \
    }                                                                                                                 \
    WRAP(Sendrecv##c, const void *out, Count out_count, MPI_Datatype out_type, int to, int out_tag,                   \
         PARAMETERS(void *, Count), MPI_Status *status) {                                                             \
        enter(0, (struct operation){SEND, STANDARD, out, out_count, out_type, to, out_tag, comm}, SITE);              \
        enter(1, OPERATION(RECEIVE, NO_MODE), SITE);                                                                  \
        return leave(REAL(PMPI_Sendrecv##c)(out, out_count, out_type, to, out_tag, ARGUMENTS, status));               \
    }

POINT_TO_POINT(, int)
#if MPI_VERSION >= 4
POINT_TO_POINT(_c, MPI_Count)
#endif

#define SEARCH ((struct operation){.kind = PROBE, .peer = peer, .tag = tag, .comm = comm})

WRAP(Probe, int peer, int tag, MPI_Comm comm, MPI_Status *status) {
    enter(1, SEARCH, SITE);
    return leave(REAL(PMPI_Probe)(peer, tag, comm, status));
}

WRAP(Mprobe, int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) {
    enter(1, SEARCH, SITE);
    return leave(REAL(PMPI_Mprobe)(peer, tag, comm, message, status));
}

WRAP(Start, MPI_Request *request) { return restarted(REAL(PMPI_Start)(request), 1, request, SITE); }

WRAP(Startall, int count, MPI_Request requests[]) {
    return restarted(REAL(PMPI_Startall)(count, requests), count, requests, SITE);
}

#define COMPLETING(n, call)                                                                                           \
    int kept = requests && (n) > 0 ? (n) : 0;                                                                         \
    MPI_Request few[FEW], *before = kept <= FEW ? few : malloc((size_t)kept * sizeof *before);                        \
    if (UNLIKELY(!before))                                                                                            \
        kept = 0, pdbg_trace.dropped++;                                                                               \
    for (int i = 0; i < kept; i++)                                                                                    \
        before[i] = requests[i];                                                                                      \
    int result = call;                                                                                                \
    forget(kept, before, requests);                                                                                   \
    if (before != few)                                                                                                \
        free(before);                                                                                                 \
    return result;

#define COMPLETING_ONE(call)                                                                                          \
    MPI_Request before = request ? *request : 0;                                                                      \
    int result = call;                                                                                                \
    forget(request != NULL, &before, request);                                                                        \
    return result;

WRAP(Request_free, MPI_Request *request) { COMPLETING_ONE(REAL(PMPI_Request_free)(request)) }
WRAP(Wait, MPI_Request *request, MPI_Status *status) { COMPLETING_ONE(REAL(PMPI_Wait)(request, status)) }
WRAP(Test, MPI_Request *request, int *flag, MPI_Status *status) {
    COMPLETING_ONE(REAL(PMPI_Test)(request, flag, status))
}
WRAP(Waitall, int count, MPI_Request requests[], MPI_Status *statuses) {
    COMPLETING(count, REAL(PMPI_Waitall)(count, requests, statuses))
}
WRAP(Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses) {
    COMPLETING(count, REAL(PMPI_Testall)(count, requests, flag, statuses))
}
WRAP(Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status) {
    COMPLETING(count, REAL(PMPI_Waitany)(count, requests, index, status))
}
WRAP(Testany, int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    COMPLETING(count, REAL(PMPI_Testany)(count, requests, index, flag, status))
}
WRAP(Waitsome, int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses) {
    COMPLETING(count, REAL(PMPI_Waitsome)(count, requests, done, indices, statuses))
}
WRAP(Testsome, int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses) {
    COMPLETING(count, REAL(PMPI_Testsome)(count, requests, done, indices, statuses))
}

static int initialized(int result) {
    int level = MPI_THREAD_MULTIPLE;
    if (result == MPI_SUCCESS)
        REAL(PMPI_Query_thread)(&level);
    threaded = level == MPI_THREAD_MULTIPLE;
    return result;
}

WRAP(Init, int *argc, char ***argv) { return initialized(REAL(PMPI_Init)(argc, argv)); }
WRAP(Init_thread, int *argc, char ***argv, int required, int *provided) {
    return initialized(REAL(PMPI_Init_thread)(argc, argv, required, provided));
}

/* A Fortran binding calls the C function, so these only note their caller.
 * Every argument is a pointer. */
#define FORTRAN_NAME(name, parameters, arguments)                                                                     \
    EXPORT void name parameters {                                                                                     \
        void *outer = fortran_site;                                                                                   \
        fortran_site = outer ? outer : __builtin_return_address(0);                                                   \
        REAL(name) arguments;                                                                                         \
        fortran_site = outer;                                                                                         \
    }
#define FORTRAN(name, n)                                                                                              \
    FORTRAN_NAME(mpi_##name##_, (P##n), (A##n))                                                                       \
    FORTRAN_NAME(mpi_##name##_f08_, (P##n), (A##n))                                                                   \
    FORTRAN_NAME(mpi_##name##_f08ts_, (P##n), (A##n))
#define P2 void *a, void *b
#define A2 a, b
#define P3 P2, void *c
#define A3 A2, c
#define P7 P3, void *d, void *e, void *f, void *g
#define A7 A3, d, e, f, g
#define P8 P7, void *h
#define A8 A7, h
#define P13 P8, void *i, void *j, void *k, void *l, void *m
#define A13 A8, i, j, k, l, m

FORTRAN(send, 7) FORTRAN(ssend, 7) FORTRAN(bsend, 7) FORTRAN(rsend, 7)
FORTRAN(isend, 8) FORTRAN(issend, 8) FORTRAN(ibsend, 8) FORTRAN(irsend, 8)
FORTRAN(recv, 8) FORTRAN(irecv, 8) FORTRAN(sendrecv, 13) FORTRAN(start, 2) FORTRAN(startall, 3)
