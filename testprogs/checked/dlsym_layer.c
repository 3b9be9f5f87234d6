/* A layer that finds the next function with dlsym, and not by its PMPI_ name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    __typeof__(MPI_Allreduce) *next = (__typeof__(MPI_Allreduce) *)dlsym(RTLD_NEXT, "MPI_Allreduce");
    puts("layer: a reduction");
    return next(out, in, count, type, op, comm);
}
