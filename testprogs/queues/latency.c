/* Times a ping-pong between two ranks through the preloaded MPI_Send and
 * MPI_Recv, and through the library's own. The two take turns in many short
 * rounds, so that both meet the same noise. Usage: latency BYTES
 *
 * Prints the median one-way time without the preload, in nanoseconds, and the
 * median ratio of the time with it to that. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 2001 };

struct calls {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *recv;
};

static int me, bytes;
static char *buffer;

static double one_way(struct calls calls) {
    int messages = bytes > 1024 ? 10 : 200;
    double start = MPI_Wtime();
    for (int i = 0; i < messages; i++) {
        if (i % 2 == me)
            calls.send(buffer, bytes, MPI_CHAR, 1 - me, 1, MPI_COMM_WORLD);
        else
            calls.recv(buffer, bytes, MPI_CHAR, 1 - me, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return (MPI_Wtime() - start) / messages;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv) {
    static double plain[ROUNDS], ratio[ROUNDS];
    unsigned seed = 1;
    Dl_info info;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &info);
    void *library = dlopen(info.dli_fname, RTLD_LAZY);
    struct calls ways[2] = {{dlsym(library, "PMPI_Send"), dlsym(library, "PMPI_Recv")},
                            {dlsym(RTLD_DEFAULT, "MPI_Send"), dlsym(RTLD_DEFAULT, "MPI_Recv")}};
    if (ways[0].send == ways[1].send) {
        fprintf(stderr, "nothing is preloaded\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    bytes = atoi(argv[1]);
    buffer = calloc((size_t)bytes, 1);
    for (int round = 0; round < ROUNDS; round++) {
        double times[2];
        /* Both ranks draw the same order. A regular one would fall in step with
         * what a transport does every so many messages. */
        int first = rand_r(&seed) >> 8 & 1;
        for (int turn = first; turn < first + 2; turn++)
            times[turn % 2] = one_way(ways[turn % 2]);
        plain[round] = times[0];
        ratio[round] = times[1] / times[0];
    }
    if (me == 0)
        printf("%.1f %.4f\n", median(plain) * 1e9, median(ratio));
    return MPI_Finalize();
}
