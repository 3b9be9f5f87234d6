/* Still: a profiling layer turns MPI_Recv into a loop that, after a while, sends a reminder. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

__attribute__((noinline)) int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    int done = 0, reminded = rank != 0;
    MPI_Request request;
    PMPI_Irecv(buffer, count, type, source, tag, comm, &request);
    while (!done) {
        PMPI_Test(&request, &done, status);
        if (!reminded && over()) {
            release();
            reminded = 1;
        }
    }
    return MPI_SUCCESS;
}

static void scenario(void) { circle(); }
