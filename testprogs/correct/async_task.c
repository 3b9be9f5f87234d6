/* A task in MPI's progress loop sends the work. It needs MPICH 4.3 or later. With
 * -DBY_NAME the program looks the function up, as one does that is to run on other MPIs too. */
#include "correct.h"

#include <dlfcn.h>

static MPI_Request request;

static int send_when_due(MPIX_Async_thing thing) {
    (void)thing;
    if (!may_go())
        return MPIX_ASYNC_NOPROGRESS;
    MPI_Isend(&size, 1, MPI_INT, 1, 0, WORLD, &request);
    return MPIX_ASYNC_DONE;
}

int main(void) {
#ifdef BY_NAME
    int (*start_task)(MPIX_Async_poll_function *, void *, MPIX_Stream) = dlsym(RTLD_DEFAULT, "MPIX_Async_start");
#else
    int (*start_task)(MPIX_Async_poll_function *, void *, MPIX_Stream) = MPIX_Async_start;
#endif
    start(MPI_THREAD_SINGLE);
    if (rank == 0)
        start_task(send_when_due, NULL, MPIX_STREAM_NULL);
    ready();
    receive_from(1 - rank);
    if (rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    else
        MPI_Send(&size, 1, MPI_INT, 0, 0, WORLD);
    return finish();
}
