/* A layer on MPI's profiling interface, built as a shared library. Like those that keep
 * some ranks for I/O, it gives the program a communicator in place of the world. */
#include <mpi.h>
#include <stdio.h>

static MPI_Comm inner;
static int reductions, fortran_barriers;

static MPI_Comm swap(MPI_Comm comm) { return comm == MPI_COMM_WORLD ? inner : comm; }

int MPI_Init(int *argc, char ***argv) {
    int result = PMPI_Init(argc, argv);
    PMPI_Comm_dup(MPI_COMM_WORLD, &inner);
    return result;
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) { return PMPI_Comm_rank(swap(comm), rank); }

/* At -O2 this ends in a tail call. */
int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    reductions++;
    return PMPI_Allreduce(out, in, count, type, op, swap(comm));
}

int MPI_Finalize(void) {
    printf("layer: %d reductions\n", reductions);
    PMPI_Comm_free(&inner);
    return PMPI_Finalize();
}

/* A Fortran program need not pass through the C functions, so tools wrap its bindings too. */
void pmpi_barrier_(MPI_Fint *comm, MPI_Fint *error) __attribute__((weak));

void mpi_barrier_(MPI_Fint *comm, MPI_Fint *error) {
    pmpi_barrier_(comm, error);
    printf("layer: Fortran barrier %d\n", ++fortran_barriers);
    fflush(stdout);
}
