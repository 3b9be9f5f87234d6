/* Prints the one-way time, in nanoseconds, of a ping-pong between two ranks:
 * the median of many short rounds. Usage: latency BYTES */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 301 };

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    int me;
    double times[ROUNDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    int bytes = atoi(argv[1]), messages = bytes > 1024 ? 40 : 1000;
    char *buffer = calloc((size_t)bytes, 1);
    for (int round = 0; round < ROUNDS; round++) {
        double start = MPI_Wtime();
        for (int i = 0; i < messages; i++) {
            if (i % 2 == me)
                MPI_Send(buffer, bytes, MPI_CHAR, 1 - me, 1, MPI_COMM_WORLD);
            else
                MPI_Recv(buffer, bytes, MPI_CHAR, 1 - me, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        times[round] = (MPI_Wtime() - start) / messages;
    }
    qsort(times, ROUNDS, sizeof *times, by_value);
    if (me == 0)
        printf("%.1f\n", times[ROUNDS / 2] * 1e9);
    return MPI_Finalize();
}
