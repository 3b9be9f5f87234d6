/* A parent and the child that it spawns each wait for the other. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int value;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    puts("ready");
    fflush(stdout);
    MPI_Recv(&value, 1, MPI_INT, 0, 1, other, MPI_STATUS_IGNORE);
    return 1;
}
