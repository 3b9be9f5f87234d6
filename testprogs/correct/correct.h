/* What the programs here share; see ../README.md. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static inline void start(int level) {
    int provided;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Barrier(WORLD);
}

/* Writes a line in one piece, as MPI may have turned the buffer off. */
static inline void say(const char *text) {
    char line[256];
    int length = snprintf(line, sizeof line, "rank %d: %s\n", rank, text);
    if (write(STDOUT_FILENO, line, length) != length)
        _exit(99);
}

static inline void ready(void) { dprintf(STDERR_FILENO, "ready %d pid %d\n", rank, (int)getpid()); }

static inline int may_go(void) { return access("go", F_OK) == 0; }

static inline void await_go(void) {
    while (!may_go())
        usleep(10000);
}

static inline void receive_from(int source) {
    int order;
    MPI_Recv(&order, 1, MPI_INT, source, 0, WORLD, MPI_STATUS_IGNORE);
}

static inline void send_to_all(void) {
    for (int to = size - 1; to >= 0; to--)
        MPI_Send(&to, 1, MPI_INT, to, 0, WORLD);
}

static inline int finish(void) {
    say("done");
    return MPI_Finalize();
}
