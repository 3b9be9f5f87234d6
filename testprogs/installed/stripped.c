/* An application that the tests strip. Rank 1 faults in relax, while the others wait.
 *   plain    with the handlers that MPI has installed
 *   raise    with a handler that passes the signal on, as OpenFOAM's does
 *   abort    with a handler that calls MPI_Abort, as PETSc's does
 *   hang     with no fault: every rank receives first */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double *volatile field;

static void pass_on(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    _exit(1);
}

static void give_up(int number)
{
    MPI_Abort(MPI_COMM_WORLD, number);
    _exit(1);
}

static inline __attribute__((always_inline)) void store(int i)
{
    field[i] = i; /* FAULT */
}

__attribute__((noinline)) static int relax(int cells)
{
    printf("relaxing\n");
    store(cells); /* INLINED */
    return printf("relaxed\n");
}

__attribute__((noinline)) static int exchange(int peer)
{
    int halo;
    puts("ready");
    fflush(stdout);
    MPI_Recv(&halo, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* WAIT */
    return halo;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "raise") == 0)
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_NODEFER}, NULL);
    if (strcmp(argv[1], "abort") == 0)
        signal(SIGSEGV, give_up);
    if (rank == 1 && strcmp(argv[1], "hang") != 0) {
        usleep(700000); /* until pdbg watches the ranks */
        relax(8); /* CALL */
    }
    exchange(1 - rank);
    return MPI_Finalize();
}
