/* Once the file "go" is there, rank 1 ends in the way that the argument names. With "healthy" all end well. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *how;
static volatile int *volatile nowhere;

static int is(const char *name) { return !strcmp(how, name); }

static void *nothing(void *unused) { return unused; }

static void *fault(void *unused) {
    *nowhere = 1; /* faults on a thread */
    return unused;
}

static void on_thread(void *(*task)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, task, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    int rank;
    how = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dprintf(STDERR_FILENO, "ready %d pid %d\n", rank, (int)getpid());
    for (; access("go", F_OK) != 0; usleep(500))
        if (is("threads")) /* a thread for each task, as std::async makes */
            on_thread(nothing);
    if (rank == 1 && (is("threads") || is("segv")))
        *nowhere = 1; /* faults on the main thread */
    if (rank == 1 && is("worker"))
        on_thread(fault);
    if (rank == 1 && is("exit"))
        exit(1);
    if (rank == 1 && is("abort0"))
        MPI_Abort(MPI_COMM_WORLD, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 1 && is("late"))
        *nowhere = 1;
    return rank == 1 && is("status") ? 3 : 0;
}
