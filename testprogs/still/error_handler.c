/* Still: an error handler sleeps inside MPI_Recv, while another receive is posted. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

static void nap(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    usleep(micros);
}

static void scenario(void) {
    int in;
    MPI_Request reply;
    MPI_Errhandler handler;
    if (rank != 0) {
        circle();
        return;
    }
    MPI_Comm_create_errhandler(nap, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Irecv(&in, 1, MPI_INT, 1, 0, WORLD, &reply);
    MPI_Recv(&token, -1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    release();
    MPI_Wait(&reply, MPI_STATUS_IGNORE);
}
