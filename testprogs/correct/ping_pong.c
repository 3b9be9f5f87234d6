/* Two ranks play ping-pong until the file "go" is there. With an argument they wait for the
 * file "serve" after the first exchange, and play just once more. */
#include "correct.h"

int main(int argc, char **argv) {
    int stop = 0;
    (void)argv;
    start(MPI_THREAD_SINGLE);
    ready();
    while (argc > 1 && access("serve", F_OK) != 0)
        usleep(10000);
    for (long round = 0; !stop; round++) {
        if (rank == 0) {
            stop = argc > 1 || (round % 64 == 0 && may_go());
            MPI_Send(&stop, 1, MPI_INT, 1, 0, WORLD);
        }
        MPI_Recv(&stop, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(&stop, 1, MPI_INT, 0, 0, WORLD);
    }
    return finish();
}
