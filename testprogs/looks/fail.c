/* Rank 1 fails in the way that the argument names, while the others wait for it. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile int *volatile nowhere = (volatile int *)0x1230;
static sigjmp_buf recovery;

static void recover(int signal_number) { siglongjmp(recovery, signal_number); }

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(10000);
}

/* Spins until the thread is stopped, which counts as giving up the processor. */
static void await_look(void)
{
    struct rusage before, now;

    puts("spinning");
    fflush(stdout);
    getrusage(RUSAGE_THREAD, &before);
    do
        getrusage(RUSAGE_THREAD, &now);
    while (now.ru_nvcsw == before.ru_nvcsw);
}

static void misbehave(const char *how, int size)
{
    int value = 0;

    if (!strcmp(how, "segv"))
        *nowhere = 1; /* faults */
    if (!strcmp(how, "assert"))
        assert(size < 0); /* asserts */
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 42); /* aborts */
    if (!strcmp(how, "error"))
        MPI_Send(&value, 1, MPI_INT, size + 5, 0, MPI_COMM_WORLD); /* errs */
    if (!strcmp(how, "exit"))
        exit(3); /* exits */
    if (!strcmp(how, "sleep"))
        await_file("wake"); /* sleeps */
    if (!strcmp(how, "late")) {
        await_look();
        MPI_Recv(&value, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (!strcmp(how, "recover")) {
        signal(SIGSEGV, recover);
        if (!sigsetjmp(recovery, 1))
            *nowhere = 2;
    }
    for (int i = 0; !strcmp(how, "leak") && i < 100; i++) {
        volatile char *block = malloc(4 << 20);
        for (int at = 0; at < 4 << 20; at += 4096)
            block[at] = 1;
        usleep(30000);
    }
}

int main(int argc, char **argv)
{
    int rank, size, value = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d pid %d\n", rank, (int)getpid());
    fflush(stdout);
    if (rank == 1) {
        if (argc > 2)
            await_file(argv[2]);
        else
            usleep(100000);
        misbehave(argv[1], size);
        for (int to = 0; to < size; to++)
            if (to != rank)
                MPI_Send(&value, 1, MPI_INT, to, 5, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* waits */
    }
    if (rank == 0 && !strcmp(argv[1], "echo")) {
        char line[64];
        printf("echo %s", fgets(line, sizeof line, stdin) ? line : "nothing\n");
    }
    MPI_Finalize();
    return !strcmp(argv[1], "status") && rank == 1 ? 7 : 0;
}
