/* A stand-in for a GPU, and for the calls of NCCL and CUDA that would need one. Build it as libcuda.so.1,
 * and link or preload it, so that the loader binds those calls to it. No code of NVIDIA's is changed.
 *
 * It loads a real libnccl, lays its communicators and proxy operations out as that library's debug
 * information says, and hands them to the library's own RAS service. The library's launch code does not run.
 *
 * The GPU has one stream. A collective ends once every member has come to it with the same kind and
 * size, and a send or a receive once its other end has. No data moves between ranks. As in NCCL, a
 * communicator's first collective, and the first message to or from a peer, wait in the call for the others.
 *
 *   SIMULATED_LINK=nvlink    The proxy has no operations, as between the GPUs of one node.
 *   SIMULATED_BREAK=N        Collective N of a communicator never ends.
 *   SIMULATED_LAYOUT=other   A communicator lacks its last magic number, as if it were of another build.
 *
 * LIBRARY is the path of libnccl. The other macros that start with a capital are its offsets and sizes. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulated.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define AT(type, object, offset) (*(type *)((char *)(object) + (offset)))

enum { MOST_MEMBERS = 8, MOST_PENDING = 1024, TURNS = 4, NOT_READY = 600, NETWORK = 2 };
enum kind { BROADCAST, REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_REDUCE, SEND = 6, RECEIVE, KERNEL = 99 };

/* What the members of a communicator share, in a file. */
struct meeting {
    atomic_int arrived, connected, connected_to[MOST_MEMBERS][MOST_MEMBERS];
    char ras[MOST_MEMBERS][RasSize];
    struct { atomic_long number, kind, count; } turns[MOST_MEMBERS][TURNS];
    atomic_long sent[MOST_MEMBERS][MOST_MEMBERS], received[MOST_MEMBERS][MOST_MEMBERS];
};

struct member {
    int rank, size;
    struct meeting *meeting;
    /* These are the library's ncclComm and ncclProxyState. */
    void *comm, *proxy;
    /* These say what it has been used for: a collective, and a receive from each peer or a send to it. */
    char has_collective, has_message[2][MOST_MEMBERS];
};

static struct launch {
    struct member *member;
    enum kind kind;
    long number, count;
    int peer;
    void (*function)(void *), *argument;
    /* The proxy's operations, for receiving and for sending. */
    void *ops[2];
} stream[MOST_PENDING];
static atomic_long launched, ended;
static pthread_mutex_t proxy_lock = PTHREAD_MUTEX_INITIALIZER;

static int is_set(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static void nap(void) { usleep(200); }

static void *function_at(size_t offset) {
    struct link_map *map;
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return (void *)(map->l_addr + offset);
}

/* The proxy has a list with the first operation of each connection, behind which its others queue. */
static void **place_of(struct member *m, void *like) {
    void **place = &AT(void *, m->proxy, Active);
    while (*place && AT(void *, *place, OpParts + PartConnection) != AT(void *, like, OpParts + PartConnection))
        place = &AT(void *, *place, OpNext);
    return place;
}

static void *add_op(struct launch *l, int sends, int peer) {
    static char connections[2][MOST_MEMBERS][2][ConnectionSize];
    void *op = calloc(1, OpSize), *connection = connections[l->number > 0][peer][sends];
    AT(int, connection, Sends) = sends;
    AT(int, connection, Transport) = NETWORK;
    AT(int, op, OpPartCount) = 1;
    AT(uint64_t, op, OpNumber) = l->number ? (l->number - 1) << 1 : 1;
    AT(uint8_t, op, OpKind) = l->kind;
    AT(void *, op, OpParts + PartConnection) = connection;
    AT(int, op, OpParts + PartOwner) = l->member->rank;
    AT(int, op, OpParts + PartPeer) = peer;
    void **place = place_of(l->member, op);
    while (*place)
        place = &AT(void *, *place, OpQueued);
    return *place = op;
}

static void remove_op(struct member *m, void *op) {
    void *queued = AT(void *, op, OpQueued), *next = AT(void *, op, OpNext);
    if (queued)
        AT(void *, queued, OpNext) = next;
    *place_of(m, op) = queued ? queued : next;
    free(op);
}

static void run_collective(struct launch *l) {
    struct member *m = l->member;
    __auto_type own = &m->meeting->turns[m->rank][l->number % TURNS];
    own->kind = l->kind;
    own->count = l->count;
    own->number = l->number;
    int broken = getenv("SIMULATED_BREAK") && atol(getenv("SIMULATED_BREAK")) == l->number;
    for (int rank = 0; rank < m->size; rank++) {
        __auto_type theirs = &m->meeting->turns[rank][l->number % TURNS];
        while (broken || theirs->number != l->number || theirs->kind != l->kind || theirs->count != l->count)
            nap();
    }
}

static void run_message(struct launch *l) {
    struct meeting *m = l->member->meeting;
    int sends = l->kind == SEND, from = sends ? l->member->rank : l->peer, to = sends ? l->peer : l->member->rank;
    atomic_long *own = sends ? &m->sent[from][to] : &m->received[from][to], *theirs = sends ? &m->received[from][to] : &m->sent[from][to];
    for (long number = ++*own; *theirs < number;)
        nap();
}

static void *run_stream(void *unused) {
    for (;; ended++) {
        while (ended == launched)
            nap();
        struct launch *l = &stream[ended % MOST_PENDING];
        if (l->kind == KERNEL)
            l->function(l->argument);
        else if (l->number)
            run_collective(l);
        else
            run_message(l);
        pthread_mutex_lock(&proxy_lock);
        for (int i = 0; i < 2; i++)
            if (l->ops[i])
                remove_op(l->member, l->ops[i]);
        pthread_mutex_unlock(&proxy_lock);
    }
    return NULL;
}

static void start_gpu(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_stream, NULL);
}

static void meet(atomic_int *arrived, int all) {
    for (++*arrived; *arrived < all;)
        nap();
}

static void connect_first(struct member *m, enum kind kind, int peer) {
    int sends = kind == SEND;
    if (kind <= ALL_REDUCE && !m->has_collective) {
        void *task = calloc(1, TaskSize);
        AT(int, task, TaskKind) = kind;
        AT(void *, m->comm, Tasks) = task;
        meet(&m->meeting->connected, m->size);
        AT(void *, m->comm, Tasks) = NULL;
        m->has_collective = 1;
    } else if (kind > ALL_REDUCE && !m->has_message[sends][peer]) {
        uint64_t *channels = AT(uint64_t *, m->comm, sends ? ConnectsTo : ConnectsFrom) + peer;
        *channels = AT(int, m->comm, Messages) = 1;
        meet(&m->meeting->connected_to[sends ? m->rank : peer][sends ? peer : m->rank], 2);
        *channels = AT(int, m->comm, Messages) = 0;
        m->has_message[sends][peer] = 1;
    }
}

static struct launch *next_launch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_gpu);
    while (launched - ended == MOST_PENDING)
        nap();
    return &stream[launched % MOST_PENDING];
}

static int launch(struct member *m, enum kind kind, long count, int peer) {
    connect_first(m, kind, peer);
    struct launch *l = next_launch();
    *l = (struct launch){.member = m, .kind = kind, .count = count, .peer = peer};
    if (kind <= ALL_REDUCE) {
        AT(uint64_t, m->comm, Launches + 8 * kind)++;
        l->number = ++AT(uint64_t, m->comm, Collectives);
    }
    if (!is_set("SIMULATED_LINK", "nvlink")) {
        AT(uint64_t, m->comm, Operations)++;
        pthread_mutex_lock(&proxy_lock);
        if (kind != SEND)
            l->ops[0] = add_op(l, 0, l->number ? (m->rank + m->size - 1) % m->size : peer);
        if (kind != RECEIVE)
            l->ops[1] = add_op(l, 1, l->number ? (m->rank + 1) % m->size : peer);
        pthread_mutex_unlock(&proxy_lock);
    }
    launched++;
    return 0;
}

/* NCCL */

int ncclGetUniqueId(ncclUniqueId *id) {
    *id = (ncclUniqueId){{0}};
    snprintf(id->internal, sizeof id->internal, "%s/meetingXXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : ".");
    int file = mkstemp(id->internal);
    return ftruncate(file, sizeof(struct meeting)) || close(file);
}

static void *new_comm(struct member *m, const char *name) {
    const uint64_t magic = 0x0280028002800280;
    static uint32_t not_aborted;
    void *comm = calloc(1, CommSize);
    AT(uint64_t, comm, StartMagic) = magic;
    AT(uint64_t, comm, EndMagic) = is_set("SIMULATED_LAYOUT", "other") ? 0 : magic;
    for (; *name; name++)
        AT(uint64_t, comm, Hash) = (AT(uint64_t, comm, Hash) + *name) * 0x100000001b3;
    AT(int, comm, Rank) = m->rank;
    AT(int, comm, Size) = m->size;
    AT(void *, comm, Proxy) = m->proxy;
    AT(void *, comm, ConnectsTo) = calloc(m->size, sizeof(uint64_t));
    AT(void *, comm, ConnectsFrom) = calloc(m->size, sizeof(uint64_t));
    AT(void *, comm, AbortFlag) = &not_aborted;
    return comm;
}

int ncclCommInitRank(ncclComm_t *made, int size, ncclUniqueId id, int rank) {
    int (*ras_comm_init)(void *, void *) = function_at(RasCommInit), (*ras_add_ranks)(void *, int) = function_at(RasAddRanks);
    struct member *m = *made = calloc(1, sizeof *m);
    int file = open(id.internal, O_RDWR);
    *m = (struct member){rank, size, mmap(NULL, sizeof *m->meeting, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), .proxy = calloc(1, ProxySize)};
    close(file);
    m->comm = new_comm(m, id.internal);

    char *own = m->meeting->ras[rank], *peers = calloc(size, PeerSize);
    AT(struct sockaddr_in, own, RasAddress) = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AT(int, own, RasPID) = getpid();
    AT(uint64_t, own, RasProcess) = getpid();
    if (ras_comm_init(m->comm, own))
        return 1;
    meet(&m->meeting->arrived, size);
    for (int i = 0; i < size; i++) {
        AT(int, peers, i * PeerSize + PeerRank) = i;
        AT(uint64_t, peers, i * PeerSize + PeerProcess) = AT(uint64_t, m->meeting->ras[i], RasProcess);
        AT(void *, peers, i * PeerSize + PeerComm) = i == rank ? m->comm : &peers;
    }
    AT(void *, m->comm, Peers) = peers;
#ifdef PeersValid
    AT(char, m->comm, PeersValid) = 1;
#endif
    return ras_add_ranks(memcpy(malloc(size * RasSize), m->meeting->ras, size * RasSize), size); /* RAS frees that */
}

int ncclCommDestroy(ncclComm_t m) {
    int (*ras_comm_fini)(void *) = function_at(RasCommFini);
    cudaStreamSynchronize(NULL);
    return ras_comm_fini(m->comm);
}

int ncclCommInitRankConfig(ncclComm_t *made, int size, ncclUniqueId id, int rank, void *config) { return ncclCommInitRank(made, size, id, rank); }
int ncclCommGetAsyncError(ncclComm_t m, int *error) { return *error = 0; }
int ncclCommCount(ncclComm_t m, int *size) { return *size = m->size, 0; }
int ncclCommUserRank(ncclComm_t m, int *rank) { return *rank = m->rank, 0; }
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, ncclComm_t m, void *s) { return launch(m, ALL_REDUCE, count, 0); }
int ncclAllGather(const void *in, void *out, size_t count, int type, ncclComm_t m, void *s) { return launch(m, ALL_GATHER, count, 0); }
int ncclBroadcast(const void *in, void *out, size_t count, int type, int root, ncclComm_t m, void *s) { return launch(m, BROADCAST, count, 0); }
int ncclBcast(void *data, size_t count, int type, int root, ncclComm_t m, void *s) { return launch(m, BROADCAST, count, 0); }
int ncclSend(const void *data, size_t count, int type, int peer, ncclComm_t m, void *s) { return launch(m, SEND, count, peer); }
int ncclRecv(void *data, size_t count, int type, int peer, ncclComm_t m, void *s) { return launch(m, RECEIVE, count, peer); }

/* CUDA: one device, whose memory is the host's. An event is the number of launches before it. */

int cudaStreamSynchronize(void *s) {
    for (long last = launched; ended < last;)
        nap();
    return 0;
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int direction) {
    cudaStreamSynchronize(NULL);
    return memmove(to, from, bytes), 0;
}

int cudaLaunchHostFunc(void *s, void (*function)(void *), void *argument) {
    *next_launch() = (struct launch){.kind = KERNEL, .function = function, .argument = argument};
    launched++;
    return 0;
}

int cudaDeviceSynchronize(void) { return cudaStreamSynchronize(NULL); }
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int direction, void *s) { return memmove(to, from, bytes), 0; }
int cudaMemsetAsync(void *to, int value, size_t bytes, void *s) { return memset(to, value, bytes), 0; }
int cudaMalloc(void **memory, size_t bytes) { return posix_memalign(memory, 4096, bytes); }
int cudaHostAlloc(void **memory, size_t bytes, unsigned flags) { return cudaMalloc(memory, bytes); }
int cudaEventCreateWithFlags(long **event, unsigned flags) { return *event = calloc(1, sizeof **event), 0; }
int cudaEventRecord(long *event, void *s) { return *event = launched, 0; }
int cudaEventRecordWithFlags(long *event, void *s, unsigned flags) { return cudaEventRecord(event, s); }
int cudaEventQuery(long *event) { return ended < *event ? NOT_READY : 0; }
int cudaStreamCreateWithPriority(void **s, unsigned flags, int priority) { return *s = malloc(1), 0; }
int cudaStreamIsCapturing(void *s, int *status) { return *status = 0; }
int cudaStreamGetCaptureInfo_v2(void *s, int *status) { return *status = 0; }
int cudaGetDeviceCount(int *count) { return *count = 1, 0; }
int cudaGetDevice(int *device) { return *device = 0; }
int cudaDeviceGetAttribute(int *value, int attribute, int device) { return *value = 0; }
int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { return *greatest = -3, *least = 0; }
int cudaDriverGetVersion(int *version) { return *version = 12090, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { return *active = 1, *flags = 0; }

int cudaGetDeviceProperties_v2(char *properties, int device) {
    enum { KNOWN_BYTES = 512, MAJOR_VERSION = 360 };
    strcpy(memset(properties, 0, KNOWN_BYTES), "simulated");
    return AT(int, properties, MAJOR_VERSION) = 8, 0;
}

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(ncclGroupStart)
SUCCEEDS(ncclGroupEnd)
SUCCEEDS(ncclCommFinalize)
SUCCEEDS(ncclCommAbort)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaFree)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaLaunchKernel)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
