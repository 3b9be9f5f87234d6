/* Correct, on 1 rank. It shares collectives with a child that has no preloaded library. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Comm parent, bridge, merged;
    int value = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    bridge = parent;
    if (parent == MPI_COMM_NULL)
        MPI_Comm_spawn("env", (char *[]){"-u", "LD_PRELOAD", argv[0], NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &bridge, MPI_ERRCODES_IGNORE);
    MPI_Barrier(bridge);
    MPI_Intercomm_merge(bridge, parent != MPI_COMM_NULL, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, merged);
    if (parent == MPI_COMM_NULL)
        printf("the sum is %d\n", value);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&bridge);
    MPI_Finalize();
    return 0;
}
