/* A library, to be built with one MPI and used by coupled.c, which is built with another. */
#include <mpi.h>

#ifndef COUPLE_BY
#define COUPLE_BY 1
#endif

int couple(int cells)
{
    int total = 0;
    MPI_Allreduce(&cells, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* COUPLE */
    return total * COUPLE_BY;
}
