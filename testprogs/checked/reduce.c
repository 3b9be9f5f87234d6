/* Correct, on 2 ranks or more. With the argument "fault", the members of the reduction
 * give different operators, which --check must report. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, value = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op op = argc > 1 && strcmp(argv[1], "fault") == 0 && rank == 1 ? MPI_MIN : MPI_MAX;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD); /* FAULT */
    printf("rank %d has %d\n", rank, value);
    MPI_Finalize();
    return 0;
}
