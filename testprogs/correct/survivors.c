/* Rank 2 dies, and the others go on without it. It needs Open MPI 5's --with-ft ulfm. */
#include "correct.h"

#include <mpi-ext.h>

int main(void) {
    MPI_Comm survivors;
    int left;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    ready();
    await_go();
    if (rank == 2)
        raise(SIGKILL);
    if (MPI_Barrier(WORLD) != MPI_SUCCESS)
        MPIX_Comm_revoke(WORLD);
    MPIX_Comm_shrink(WORLD, &survivors);
    MPI_Comm_size(survivors, &left);
    say(left == 2 ? "two are left" : "the wrong number is left");
    return finish();
}
