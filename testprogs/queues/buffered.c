/* Two ranks that send before they receive, which works only while MPI buffers. */
#include <mpi.h>

int main(int argc, char **argv) {
    int me, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Send(&value, 1, MPI_INT, 1 - me, 1, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - me, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
