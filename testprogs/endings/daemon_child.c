/* Rank 0 forks a helper that outlives it. That closes its standard streams, but keeps the
 * launcher's other descriptors, so Hydra waits for it. Any argument mends it. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pid_t helper = rank == 0 ? fork() : -1;
    if (helper == 0) {
        setsid();
        for (int fd = 0; fd < (argc > 1 ? 1024 : 3); fd++)
            close(fd); /* FAULT */
        sleep(600);
        _exit(0);
    }
    MPI_Finalize();
    if (rank == 0)
        printf("the helper is pid %d\n", (int)helper);
    return 0;
}
