/* Built once as a shared library (-DLIBRARY) and once as the program that
 * loads the library that its argument names and waits for ever inside it. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef LIBRARY
int wait_in_library(int peer)
{
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* hangs */
    return value;
}
#else
int main(int argc, char **argv)
{
    int rank, (*wait_in_library)(int);

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    *(void **)&wait_in_library = dlsym(dlopen(argv[1], RTLD_NOW), "wait_in_library");
    printf("ready %d\n", rank);
    fflush(stdout);
    wait_in_library(1 - rank);
    MPI_Finalize();
    return 0;
}
#endif
