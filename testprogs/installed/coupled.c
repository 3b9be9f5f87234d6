/* A program that has coupler.c in it: linked, preloaded, or opened from a second argument.
 *   couple   calls it
 *   ignore   never calls it, and runs until there is a file called "stop"
 *   null     never calls it, and crashes by a fault of its own */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef STEPS
#define STEPS 1
#endif

static int *volatile nowhere;

int main(int argc, char **argv)
{
    void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW) : RTLD_DEFAULT;
    int rank, (*couple)(int) = (int (*)(int))dlsym(library, "couple");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[1], "ignore") == 0) {
        for (int stop = 0; !stop; usleep(10000)) {
            stop = access("stop", F_OK) == 0;
            MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    } else {
        usleep(700000); /* until pdbg watches the ranks */
        if (strcmp(argv[1], "null") == 0)
            *nowhere = rank;
        couple(STEPS);
    }
    return MPI_Finalize();
}
