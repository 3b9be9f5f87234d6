/* A preloaded library that makes one MPI call of one rank wrong, in C or Fortran.
 *
 *   INJECT="drop 2 17"   rank 2 drops its 17th send, and writes the call's name to the file `injected`
 *   INJECT=count-calls   each rank writes to `calls.RANK` how many calls each fault could strike
 *
 * It stands for a mistake in the program, and must not give itself away. So it goes before any other
 * library on the profiling interface, and every wrapper ends in a jump (build it with -O2): none of
 * its frames is ever on a stack, except that of a rank which it stops. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum fault { SKIP, DROP, DOUBLE, TAG, PEER, COUNT, ROOT, STOP, FAULTS };
static const char *const names[FAULTS] = {"skip", "drop", "double", "tag", "peer", "count", "root", "stop"};

static int rank = -1, guilty = -1, counting;
static enum fault wanted;
static long seen[FAULTS], wanted_call;

__attribute__((constructor)) static void read_order(void) {
    const char *order = getenv("INJECT");
    char name[16];
    counting = order && !strcmp(order, "count-calls");
    if (order && sscanf(order, "%15s %d %ld", name, &guilty, &wanted_call) == 3)
        while (wanted < FAULTS && strcmp(name, names[wanted]))
            wanted++;
}

__attribute__((destructor)) static void write_counts(void) {
    char path[32];
    snprintf(path, sizeof path, "calls.%d", rank);
    FILE *file = counting && rank >= 0 ? fopen(path, "w") : NULL;
    for (int fault = 0; file && fault < FAULTS; fault++)
        fprintf(file, "%s %ld\n", names[fault], seen[fault]);
    if (file)
        fclose(file);
}

static int strikes(enum fault fault, const char *call) {
    if (++seen[fault] != wanted_call || fault != wanted || rank != guilty)
        return 0;
    FILE *file = fopen("injected", "w");
    fputs(call, file);
    fclose(file);
    return 1;
}

/* Returns the size of a communicator, or 0 if a mistake on it could harm no other rank. */
static int enter(const char *call, MPI_Comm comm) {
    int size;
    if (rank < 0)
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(comm, &size);
    if (size > 1 && strikes(STOP, call))
        for (;;)
            sleep(1);
    return size > 1 ? size : 0;
}

static int other_peer(int peer, int size, MPI_Comm comm) {
    int own;
    PMPI_Comm_rank(comm, &own);
    peer = (peer + 1) % size;
    return peer == own && size > 2 ? (peer + 1) % size : peer;
}

/* The arguments as they are passed on. They are static, since a jump must leave no pointer into its frame. */
static struct {
    int count, peer, tag, root;
} given;

static __attribute__((noinline)) void spoil_receive(const char *call, int peer, int tag, MPI_Comm comm) {
    int size = peer == MPI_PROC_NULL ? 0 : enter(call, comm);
    given.tag = size && tag != MPI_ANY_TAG && strikes(TAG, call) ? tag + 1 : tag;
    given.peer = size && peer != MPI_ANY_SOURCE && strikes(PEER, call) ? other_peer(peer, size, comm) : peer;
}

static __attribute__((noinline)) void spoil_send(const char *call, const void *data, int count, MPI_Datatype type, int peer,
                                                 int tag, MPI_Comm comm) {
    int size;
    PMPI_Comm_size(comm, &size);
    spoil_receive(call, peer, tag, comm);
    given.count = count;
    if (size < 2 || peer == MPI_PROC_NULL)
        return;
    if (strikes(COUNT, call))
        given.count++;
    if (strikes(DROP, call))
        given.peer = MPI_PROC_NULL;
    if (strikes(DOUBLE, call)) {
        MPI_Request request;
        ((__typeof__(MPI_Isend) *)dlsym(RTLD_NEXT, "MPI_Isend"))(data, count, type, peer, tag, comm, &request);
        MPI_Request_free(&request);
    }
}

/* Returns whether to make the call. A count or root that it lacks is negative. */
static __attribute__((noinline)) int spoil_collective(const char *call, int count, int root, MPI_Comm comm) {
    int size = enter(call, comm);
    given.count = size && count > 0 && strikes(COUNT, call) ? count - 1 : count;
    given.root = size && root >= 0 && strikes(ROOT, call) ? (root + 1) % size : root;
    return !size || !strikes(SKIP, call);
}

#define NEXT(name)                                                                                                     \
    static __typeof__(name) *next;                                                                                     \
    if (!next)                                                                                                         \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

#define LIST(...) __VA_ARGS__
typedef MPI_Fint *F;
#define COMM PMPI_Comm_f2c(*comm)

/* Each macro defines a function for C and one for Fortran. `more` are the parameters between the tag
 * and the communicator, and `last` those after it. */
#define SEND(Name, name, more, more_f, more_args, last, last_f, last_args)                                             \
    int MPI_##Name(const void *data, int count, MPI_Datatype type, int peer, int tag, LIST more MPI_Comm comm LIST last) { \
        NEXT(MPI_##Name);                                                                                              \
        spoil_send("MPI_" #Name, data, count, type, peer, tag, comm);                                                  \
        return next(data, given.count, type, given.peer, given.tag, LIST more_args comm LIST last_args);               \
    }                                                                                                                  \
    void mpi_##name##_(void *data, F count, F type, F peer, F tag, LIST more_f F comm LIST last_f, F error) {          \
        NEXT(mpi_##name##_);                                                                                           \
        spoil_send("MPI_" #Name, data, *count, PMPI_Type_f2c(*type), *peer, *tag, COMM);                               \
        next(data, &given.count, type, &given.peer, &given.tag, LIST more_args comm LIST last_args, error);            \
    }
#define BLOCKING_SEND(Name, name) SEND(Name, name, (), (), (), (), (), ())
#define STARTED_SEND(Name, name) SEND(Name, name, (), (), (), (, MPI_Request *request), (, F request), (, request))

BLOCKING_SEND(Send, send)
BLOCKING_SEND(Ssend, ssend)
BLOCKING_SEND(Rsend, rsend)
BLOCKING_SEND(Bsend, bsend)
STARTED_SEND(Isend, isend)
STARTED_SEND(Issend, issend)
STARTED_SEND(Send_init, send_init)
SEND(Sendrecv, sendrecv, (void *in, int n, MPI_Datatype t, int from, int in_tag, ), (void *in, F n, F t, F from, F in_tag, ),
     (in, n, t, from, in_tag, ), (, MPI_Status *status), (, F status), (, status))

#define RECEIVE(Name, name, Last)                                                                                      \
    int MPI_##Name(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, Last *last) {           \
        NEXT(MPI_##Name);                                                                                              \
        spoil_receive("MPI_" #Name, peer, tag, comm);                                                                  \
        return next(data, count, type, given.peer, given.tag, comm, last);                                             \
    }                                                                                                                  \
    void mpi_##name##_(void *data, F count, F type, F peer, F tag, F comm, F last, F error) {                          \
        NEXT(mpi_##name##_);                                                                                           \
        spoil_receive("MPI_" #Name, *peer, *tag, COMM);                                                                \
        next(data, count, type, &given.peer, &given.tag, comm, last, error);                                           \
    }

RECEIVE(Recv, recv, MPI_Status)
RECEIVE(Irecv, irecv, MPI_Request)
RECEIVE(Recv_init, recv_init, MPI_Request)

/* The parameters are those before the communicator. `arguments` is a macro that lists them, given the way to `given`. */
#define COLLECTIVE(Name, name, count, root, parameters, parameters_f, arguments)                                       \
    int MPI_##Name(LIST parameters MPI_Comm comm) {                                                                    \
        NEXT(MPI_##Name);                                                                                              \
        return spoil_collective("MPI_" #Name, count(), root(), comm) ? next(arguments(given.) comm) : MPI_SUCCESS;     \
    }                                                                                                                  \
    void mpi_##name##_(LIST parameters_f F comm, F error) {                                                            \
        NEXT(mpi_##name##_);                                                                                           \
        *error = MPI_SUCCESS;                                                                                          \
        if (spoil_collective("MPI_" #Name, count(*), root(*), COMM))                                                   \
            next(arguments(&given.) comm, error);                                                                      \
    }
#define NONE(value) -1
#define COUNTED(value) value count
#define ROOTED(value) value root

#define BARRIER(as)
COLLECTIVE(Barrier, barrier, NONE, NONE, (), (), BARRIER)
#define BCAST(as) data, as count, type, as root,
COLLECTIVE(Bcast, bcast, COUNTED, ROOTED, (void *data, int count, MPI_Datatype type, int root, ), (void *data, F count, F type, F root, ), BCAST)

#define REDUCTION const void *out, void *in, int count, MPI_Datatype type, MPI_Op op,
#define REDUCTION_F void *out, void *in, F count, F type, F op,
#define ALLREDUCE(as) out, in, as count, type, op,
#define REDUCE(as) ALLREDUCE(as) as root,
COLLECTIVE(Allreduce, allreduce, COUNTED, NONE, (REDUCTION), (REDUCTION_F), ALLREDUCE)
COLLECTIVE(Scan, scan, COUNTED, NONE, (REDUCTION), (REDUCTION_F), ALLREDUCE)
COLLECTIVE(Reduce, reduce, COUNTED, ROOTED, (REDUCTION int root, ), (REDUCTION_F F root, ), REDUCE)

#define SHARES const void *out, int n, MPI_Datatype t, void *in, int m, MPI_Datatype u,
#define SHARES_F void *out, F n, F t, void *in, F m, F u,
#define ALLGATHER(as) out, n, t, in, m, u,
#define GATHER(as) ALLGATHER(as) as root,
COLLECTIVE(Allgather, allgather, NONE, NONE, (SHARES), (SHARES_F), ALLGATHER)
COLLECTIVE(Alltoall, alltoall, NONE, NONE, (SHARES), (SHARES_F), ALLGATHER)
COLLECTIVE(Gather, gather, NONE, ROOTED, (SHARES int root, ), (SHARES_F F root, ), GATHER)
COLLECTIVE(Scatter, scatter, NONE, ROOTED, (SHARES int root, ), (SHARES_F F root, ), GATHER)

#define UNEVEN const void *out, int n, MPI_Datatype t, void *in, const int m[], const int at[], MPI_Datatype u,
#define UNEVEN_F void *out, F n, F t, void *in, F m, F at, F u,
#define ALLGATHERV(as) out, n, t, in, m, at, u,
#define GATHERV(as) ALLGATHERV(as) as root,
COLLECTIVE(Allgatherv, allgatherv, NONE, NONE, (UNEVEN), (UNEVEN_F), ALLGATHERV)
COLLECTIVE(Gatherv, gatherv, NONE, ROOTED, (UNEVEN int root, ), (UNEVEN_F F root, ), GATHERV)
#define ALLTOALLV(as) out, n, from, t, in, m, at, u,
COLLECTIVE(Alltoallv, alltoallv, NONE, NONE,
           (const void *out, const int n[], const int from[], MPI_Datatype t, void *in, const int m[], const int at[], MPI_Datatype u, ),
           (void *out, F n, F from, F t, void *in, F m, F at, F u, ), ALLTOALLV)
