/* Still: rank 0 is stopped inside MPI_Recv, whose message has been sent, and later continued. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

static void scenario(void) {
    int in;
    if (rank == 0 && fork() == 0) {
        usleep(30000);
        kill(getppid(), SIGSTOP);
        usleep(micros);
        _exit(kill(getppid(), SIGCONT));
    }
    if (rank == 0) {
        MPI_Recv(&in, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        release();
    } else {
        usleep(80000);
        MPI_Send(&token, 1, MPI_INT, 0, 1, WORLD);
    }
    circle();
}
