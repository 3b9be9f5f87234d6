/* The main function of the programs here: two ranks that both receive first, with
 * other threads that are idle. Each program starts those in prepare(). */
#include <mpi.h>
#include <stdio.h>

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#endif

static void prepare(void);

static void hang(void) {
    int rank, in;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
    prepare();
    hang();
    return MPI_Finalize();
}
