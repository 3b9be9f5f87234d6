/* Two ranks that are healthy for ever, in a way that is easy to mistake for
 * being stuck. Usage: traffic PATTERN
 *
 *   pingpong  the same message, back and forth
 *   probe     the same, but each message is probed before it is received
 *   strided   huge messages of a datatype that has to be packed */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int me, count = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Datatype type = MPI_INT;
    if (strcmp(argv[1], "strided") == 0) {
        count = 1 << 20;
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
    }
    int *buffer = calloc((size_t)count, 4 * sizeof *buffer);
    puts("ready");
    fflush(stdout);
    for (int turn = 0;; turn = 1 - turn) {
        if (turn == me) {
            MPI_Send(buffer, count, type, 1 - me, 3, MPI_COMM_WORLD);
            continue;
        }
        if (strcmp(argv[1], "probe") == 0)
            MPI_Probe(1 - me, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(buffer, count, type, 1 - me, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
