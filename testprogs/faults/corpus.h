/* The main function of the C and C++ programs here; see ../README.md. Each
 * defines step(), which has a fault unless `healthy` is set. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

#define WORLD MPI_COMM_WORLD

static int rank, size, healthy;

static void step(void);

/* expect ends the job if a result is wrong. */
static inline void expect(long got, long want) {
    if (got != want) {
        fprintf(stderr, "rank %d got %ld, not %ld\n", rank, got, want);
        MPI_Abort(WORLD, 1);
    }
}

/* COMPUTE works without calling MPI: briefly if healthy, or else for ever. */
#define COMPUTE() for (volatile long i_ = 0; i_ < 3000000 || !healthy; i_ = i_ + 1) continue

/* again tells all ranks whether a healthy run has time for another step. */
static int again(double end) {
    int more = MPI_Wtime() < end && access("stop", F_OK) != 0;
    MPI_Bcast(&more, 1, MPI_INT, 0, WORLD);
    return more;
}

int main(int argc, char **argv) {
    int provided;
    healthy = argc > 1 && strcmp(argv[1], "healthy") == 0;
#ifdef BEFORE_INIT
    BEFORE_INIT();
#endif
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    expect(size >= 4, 1);
    expect(provided >= THREAD_LEVEL, 1);
    MPI_Barrier(WORLD);
    puts("ready");
    fflush(stdout);

    double end = MPI_Wtime() + (argc > 2 ? atof(argv[2]) : 2);
    do
        step();
    while (healthy && again(end));
    MPI_Finalize();
    puts("correct");
    return 0;
}
