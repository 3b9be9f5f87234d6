/* A preloaded library with which a job measures its own time in MPI. Each rank keeps two
 * numbers in the file meter.RANK: the nanoseconds in the calls below, and how many it has made. */
#include <fcntl.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static uint64_t *meter;

static uint64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static void add(uint64_t began) {
    if (!meter) {
        char name[32];
        int rank;
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
        snprintf(name, sizeof name, "meter.%d", rank);
        int file = open(name, O_CREAT | O_RDWR, 0600);
        if (ftruncate(file, 2 * sizeof *meter))
            PMPI_Abort(MPI_COMM_WORLD, 1);
        meter = mmap(NULL, 2 * sizeof *meter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    meter[0] += now() - began;
    meter[1]++;
}

#define METERED(name, parameters, arguments) \
    int MPI_##name parameters {              \
        uint64_t began = now();              \
        int result = PMPI_##name arguments;  \
        add(began);                          \
        return result;                       \
    }

typedef MPI_Datatype T;
typedef MPI_Comm C;
METERED(Send, (const void *b, int n, T t, int to, int tag, C c), (b, n, t, to, tag, c))
METERED(Isend, (const void *b, int n, T t, int to, int tag, C c, MPI_Request *r), (b, n, t, to, tag, c, r))
METERED(Recv, (void *b, int n, T t, int from, int tag, C c, MPI_Status *s), (b, n, t, from, tag, c, s))
METERED(Irecv, (void *b, int n, T t, int from, int tag, C c, MPI_Request *r), (b, n, t, from, tag, c, r))
METERED(Sendrecv, (const void *a, int m, T t, int to, int x, void *b, int n, T u, int from, int y, C c, MPI_Status *s),
        (a, m, t, to, x, b, n, u, from, y, c, s))
METERED(Wait, (MPI_Request * r, MPI_Status *s), (r, s))
METERED(Waitall, (int n, MPI_Request *r, MPI_Status *s), (n, r, s))
METERED(Barrier, (C c), (c))
METERED(Bcast, (void *b, int n, T t, int root, C c), (b, n, t, root, c))
METERED(Allreduce, (const void *a, void *b, int n, T t, MPI_Op op, C c), (a, b, n, t, op, c))
METERED(Gather, (const void *a, int m, T t, void *b, int n, T u, int root, C c), (a, m, t, b, n, u, root, c))
METERED(Alltoall, (const void *a, int m, T t, void *b, int n, T u, C c), (a, m, t, b, n, u, c))
