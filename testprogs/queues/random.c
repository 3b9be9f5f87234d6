/* Posts random operations that never match, after a burst of finished traffic,
 * then blocks. Each rank writes what its queues must hold to record.RANK:
 *
 *     LIST COMM PEER TAG BYTES MODE PERSISTENT LINE
 *
 * Usage: random SEED OPERATIONS, on an even number of ranks. All ranks draw the
 * same plan, so each knows what the others send it. With RANDOM_MODEST set
 * there are no buffered sends. With RANDOM_HUGE set, one send and one receive of
 * the job have 4.8 GB: use it only where MPI is known not to copy such a send. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { COMMS = 6, MAX_OPS = 4000, SEND_TAGS = 10000, RECV_TAGS = 20000, LARGE = 1 << 20 };
enum { STANDARD, SYNCHRONOUS, BUFFERED, MODES };
static const char *const mode_names[] = {"standard", "synchronous", "buffered"};

static int me, size, modest;
static int huge_sends_left, huge_receives_left;
static uint64_t state;
static FILE *record;
static char *arena; /* never touched, so even huge messages cost no memory */

static struct comm {
    const char *name;
    MPI_Comm handle;
} comms[COMMS] = {{.name = "MPI_COMM_WORLD"}, {.name = "copy"},   {.name = "reversed"},
                  {.name = "half"},           {.name = "bridge"}, {.name = "MPI_COMM_SELF"}};

struct shape {
    MPI_Datatype type;
    int count;
    long long bytes;
};

static struct send {
    int comm, from, to, tag, mode, persistent, line;
    struct shape shape;
    MPI_Request request;
} sends[MAX_OPS];
static int send_count;

static MPI_Request receives[MAX_OPS];
static int receive_count;

static int draw(int n) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (unsigned)n);
}

/* The rank by which world rank `self` knows world rank `peer`, or -1. */
static int rank_in(int comm, int self, int peer) {
    switch (comm) {
    case 2: return size - 1 - peer;
    case 3: return self % 2 == peer % 2 ? peer / 2 : -1;
    case 4: return self % 2 != peer % 2 ? peer / 2 : -1;
    case 5: return self == peer ? 0 : -1;
    default: return peer;
    }
}

static void make_comms(void) {
    comms[0].handle = MPI_COMM_WORLD;
    comms[5].handle = MPI_COMM_SELF;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1].handle);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &comms[2].handle);
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &comms[3].handle);
    MPI_Intercomm_create(comms[3].handle, 0, MPI_COMM_WORLD, 1 - me % 2, 7, &comms[4].handle);
    for (int i = 1; i < 5; i++)
        MPI_Comm_set_name(comms[i].handle, comms[i].name);
}

static struct shape draw_shape(int mode, int *huge_left) {
    static MPI_Datatype strided = MPI_DATATYPE_NULL;
    if (strided == MPI_DATATYPE_NULL) {
        MPI_Type_vector(3, 1, 2, MPI_INT, &strided);
        MPI_Type_commit(&strided);
    }
    int small = draw(5), medium = 100 + draw(12000), large = LARGE / 4 + draw(1000);
    /* Only the size tells whether a buffered send is still pending. */
    switch (mode == BUFFERED ? draw(2) : draw(13) / 2) {
    case 0: return (struct shape){MPI_INT, small, 4LL * small};
    case 1: return (struct shape){MPI_INT, large, 4LL * large};
    case 2: return (struct shape){MPI_CHAR, medium, medium};
    case 3: return (struct shape){MPI_INT, medium, 4LL * medium};
    case 4: return (struct shape){strided, small, 12LL * small};
    case 5: return (struct shape){strided, medium, 12LL * medium};
    default:
        if (!huge_left || *huge_left == 0)
            return (struct shape){MPI_DOUBLE, large, 8LL * large};
        --*huge_left;
        return (struct shape){MPI_DOUBLE, 600000000 + small, 8LL * (600000000 + small)};
    }
}

static void note(const char *list, int comm, int peer, int tag, long long bytes, int mode, int persistent, int line) {
    fprintf(record, "%s %s %d %d %lld %s %d %d\n", list, comms[comm].name, peer, tag, bytes,
            mode < 0 ? "-" : mode_names[mode], persistent, line);
}

/* Leaves finished, cancelled and inactive requests behind, which must not show. */
static void burst(void) {
    enum { N = 150 };
    static char out[LARGE], in[N][4096], big[LARGE];
    static MPI_Request requests[2 * N], unwaited[2], inactive[2];
    static MPI_Status statuses[2 * N];
    int next = (me + 1) % size, previous = (me + size - 1) % size;
    for (int i = 0; i < N; i++) {
        MPI_Irecv(in[i], 4096, MPI_CHAR, previous, i, MPI_COMM_WORLD, &requests[i]);
        MPI_Issend(out, i * 27, MPI_CHAR, next, i, MPI_COMM_WORLD, &requests[N + i]);
    }
    MPI_Waitall(2 * N, requests, statuses);
    MPI_Sendrecv(out, LARGE, MPI_CHAR, next, 1, big, LARGE, MPI_CHAR, previous, 1, MPI_COMM_WORLD, statuses);

    MPI_Recv_init(in[0], 8, MPI_CHAR, previous, 2, MPI_COMM_WORLD, &inactive[0]);
    MPI_Ssend_init(out, 8, MPI_CHAR, next, 2, MPI_COMM_WORLD, &inactive[1]);
    MPI_Startall(2, inactive);
    MPI_Waitall(2, inactive, statuses);

    MPI_Irecv(in[1], 8, MPI_CHAR, previous, 3, MPI_COMM_WORLD, &unwaited[0]);
    MPI_Issend(out, 8, MPI_CHAR, next, 3, MPI_COMM_WORLD, &unwaited[1]);
    for (int i = 0, done = 0; i < 2; i += done)
        MPI_Request_get_status(unwaited[i], &done, statuses);

    MPI_Irecv(in[2], 8, MPI_CHAR, previous, 4, MPI_COMM_WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], statuses);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Nothing is sent on a quiet link, so a receive there may take any tag. */
static int quiet(int comm, int from, int to) { return comm == 1 ? to % 2 : (comm + from + 2 * to) % 5 == 4; }

#define AT(line, call) ((line) = __LINE__, call)

static void post_send(struct send *s) {
    MPI_Comm comm = comms[s->comm].handle;
    int to = rank_in(s->comm, me, s->to), n = s->shape.count;
    MPI_Datatype type = s->shape.type;
    switch (s->mode + MODES * s->persistent) {
    case 0: AT(s->line, MPI_Isend(arena, n, type, to, s->tag, comm, &s->request)); break;
    case 1: AT(s->line, MPI_Issend(arena, n, type, to, s->tag, comm, &s->request)); break;
    case 2: AT(s->line, MPI_Ibsend(arena, n, type, to, s->tag, comm, &s->request)); break;
    case 3: MPI_Send_init(arena, n, type, to, s->tag, comm, &s->request); break;
    case 4: MPI_Ssend_init(arena, n, type, to, s->tag, comm, &s->request); break;
    default: MPI_Bsend_init(arena, n, type, to, s->tag, comm, &s->request); break;
    }
    if (s->persistent)
        AT(s->line, MPI_Start(&s->request));
}

static void plan_receive(int comm, int from, int to, int number) {
    /* MPICH keeps no source on a communicator of one. */
    int any_source = draw(4) == 0 && comm != 5, persistent = draw(4) == 0, line;
    int any_tag = draw(2) && quiet(comm, from, to) && (!any_source || comm == 1);
    struct shape shape = draw_shape(STANDARD, &huge_receives_left);
    if (to != me)
        return;
    int source = any_source ? MPI_ANY_SOURCE : rank_in(comm, me, from);
    int tag = any_tag ? MPI_ANY_TAG : RECV_TAGS + number;
    MPI_Request *request = &receives[receive_count++];
    if (persistent) {
        MPI_Recv_init(arena, shape.count, shape.type, source, tag, comms[comm].handle, request);
        AT(line, MPI_Start(request));
    } else {
        AT(line, MPI_Irecv(arena, shape.count, shape.type, source, tag, comms[comm].handle, request));
    }
    note("receives", comm, any_source ? -1 : from, any_tag ? -1 : tag, shape.bytes, -1, persistent, line);
}

static void plan(int operations) {
    for (int number = 0; number < operations; number++) {
        int comm, from, to;
        do
            comm = draw(COMMS), from = draw(size), to = draw(size);
        while (rank_in(comm, from, to) < 0);
        if (quiet(comm, from, to) || draw(3) == 0) {
            plan_receive(comm, from, to, number);
            continue;
        }
        struct send *s = &sends[send_count++];
        *s = (struct send){.comm = comm, .from = from, .to = to, .tag = SEND_TAGS + number};
        s->mode = draw(comm == 5 || modest ? 4 : 5) / 2; /* MPICH keeps even small buffered sends to oneself */
        s->persistent = draw(4) == 0;
        s->shape = draw_shape(s->mode, from == to ? NULL : &huge_sends_left);
        if (from == me)
            post_send(s);
    }
}

/* Waits until every message has arrived and every send that can finish has. */
static void settle(void) {
    int flag;
    for (struct send *s = sends; s < sends + send_count; s++) {
        if (s->to != me)
            continue;
        MPI_Probe(rank_in(s->comm, me, s->from), s->tag, comms[s->comm].handle, MPI_STATUS_IGNORE);
        note("unexpected", s->comm, s->from, s->tag, s->shape.bytes, -1, 0, 0);
    }
    for (int round = 0; round < 5; round++) {
        for (double end = MPI_Wtime() + 0.02; MPI_Wtime() < end;)
            MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (struct send *s = sends; s < sends + send_count; s++) {
        if (s->from != me)
            continue;
        MPI_Request_get_status(s->request, &flag, MPI_STATUS_IGNORE);
        if (s->mode == BUFFERED ? s->shape.bytes >= LARGE : !flag)
            note("sends", s->comm, s->to, s->tag, s->shape.bytes, s->mode, s->persistent, s->line);
    }
}

static void ready(void) {
    fclose(record);
    puts("ready");
    fflush(stdout);
}

#define BLOCK(list, peer, tag, bytes, mode, call) (note(list, 0, peer, tag, bytes, mode, 0, __LINE__), ready(), call)

/* Ranks take turns at the blocking calls. */
static void block(int turn) {
    enum { TAG = SEND_TAGS - 1 };
    static MPI_Status statuses[MAX_OPS];
    int target = 0;
    for (int from = 0; from < size; from++) {
        int to = (from + 1) % size, call = (from + turn) % 4;
        while (quiet(0, from, to))
            to = (to + 1) % size;
        if (from == me)
            target = to;
        if (to == me && call < 2)
            note("unexpected", 0, from, TAG, call ? LARGE : 4, -1, 0, 0);
    }
    if (modest && (me + turn) % 4 == 1) /* libfabric may buffer even a large send */
        BLOCK("sends", target, TAG, LARGE, SYNCHRONOUS, MPI_Ssend(arena, LARGE, MPI_CHAR, target, TAG, MPI_COMM_WORLD));
    switch ((me + turn) % 4) {
    case 0: BLOCK("sends", target, TAG, 4, SYNCHRONOUS, MPI_Ssend(arena, 1, MPI_INT, target, TAG, MPI_COMM_WORLD)); break;
    case 1: BLOCK("sends", target, TAG, LARGE, STANDARD, MPI_Send(arena, LARGE, MPI_CHAR, target, TAG, MPI_COMM_WORLD)); break;
    case 2: BLOCK("receives", target, 5, 24, -1, MPI_Recv(arena, 3, MPI_DOUBLE, target, 5, MPI_COMM_WORLD, statuses)); break;
    default: ready(), MPI_Waitall(receive_count, receives, statuses);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char name[32];
    snprintf(name, sizeof name, "record.%d", me);
    const int pool = 1 << 30;
    arena = mmap(NULL, (5ULL << 30) + pool, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (argc != 3 || atoi(argv[2]) > MAX_OPS || size % 2 || arena == MAP_FAILED || !(record = fopen(name, "w"))) {
        fprintf(stderr, "usage: random SEED OPERATIONS, on an even number of ranks, in a writable folder\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    modest = getenv("RANDOM_MODEST") != NULL;
    huge_sends_left = huge_receives_left = getenv("RANDOM_HUGE") != NULL;
    state = strtoull(argv[1], NULL, 10);
    MPI_Buffer_attach(arena + (5ULL << 30), pool);
    make_comms();
    burst();
    plan(atoi(argv[2]));
    settle();
    block(draw(4));
    fprintf(stderr, "rank %d was released, but nothing should match\n", me);
    MPI_Abort(MPI_COMM_WORLD, 1);
}
