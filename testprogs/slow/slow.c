/* Jobs that run, badly or well, in the way that the argument names, until the file "stop" appears. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank, size;
static const char *name;
static volatile double sink;

static int is(const char *wanted) { return !strcmp(name, wanted); }

__attribute__((noinline)) static void smooth(long cells) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 1; i < cells; i++) sum += 1.0 / i;
    sink = sum;
}

__attribute__((noinline)) static void refine(long cells) {
    for (long i = 1; i < cells; i++) sink += 1.0 / i; /* REFINE */
}

__attribute__((noinline)) static void save(void) {
    static char block[1 << 16];
    int file = open("state.dat", O_CREAT | O_WRONLY, 0600);
    for (int i = 0; i < 20; i++)
        if (pwrite(file, block, sizeof block, i * sizeof block) < 0 || fsync(file)) abort();
    close(file);
}

/* Works through the first 3 ms of every 10 by the clock, which is how often a rank is sampled at most. */
__attribute__((noinline)) static void keep_time(void) {
    for (struct timespec now; !clock_gettime(CLOCK_MONOTONIC, &now) && now.tv_nsec % 10000000 < 3000000;) {
    }
}

static void take_memory(size_t bytes) {
    static char *volatile block;
    memset(block = malloc(bytes), 1, bytes);
}

/* Each rank needs only its right neighbour, so the last one's delay is passed down the line. */
static void pass_down(void) {
    MPI_Request request;
    if (rank + 1 < size) {
        MPI_Irecv(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (rank > 0)
        MPI_Ssend(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
}

static void step(long number, MPI_Comm half) {
    int last = rank == size - 1;
    smooth(is("messages") || is("clock") || is("saves") ? 10 : is("even") || is("leak") ? 4000000 : 400000);
    if ((last && (is("heavy") || is("line"))) || (is("turns") && number % size == rank) || (is("node") && rank >= size / 2))
        refine(8000000);
    if (is("clock"))
        keep_time();
    if (last && is("saves"))
        save();
    if (last && is("leak") && number < 2000)
        take_memory(1 << 19);
    if (is("line"))
        pass_down();
    if (is("halves")) { /* the even ranks are busy too, but nobody waits for them */
        if (last || rank % 2 == 0)
            refine(8000000);
        MPI_Barrier(half);
    }
}

int main(int argc, char **argv) {
    MPI_Comm half;
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    name = argv[1];
    if (rank == size - 1 && is("hoard"))
        take_memory(400 << 20);
    printf("ready %d\n", rank);
    fflush(stdout);
    for (long number = 0, stop = 0; !stop; number++) {
        step(number, half);
        if (number == 2000 && rank == 0 && (puts("well under way") < 0 || fflush(stdout)))
            return 2;
        if ((is("line") || is("halves")) && number % 200)
            continue;
        stop = number % 20 == 0 && !access("stop", F_OK);
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Comm_free(&half);
    MPI_Finalize();
    return 0;
}
