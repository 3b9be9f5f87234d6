/* A healthy job that computes and exchanges for a fixed number of steps, and
 * prints how long those took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 4096 };

int main(int argc, char **argv)
{
    static double cells[CELLS + 1];
    int rank, size, steps = atoi(argv[1]);
    double began;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    began = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i <= CELLS; i++)
            cells[i] = 0.5 * (cells[i - 1] + cells[i]) + 1;
        MPI_Sendrecv(&cells[CELLS], 1, MPI_DOUBLE, (rank + 1) % size, 0, &cells[0], 1, MPI_DOUBLE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        printf("seconds %f\n", MPI_Wtime() - began);
    MPI_Finalize();
    return 0;
}
