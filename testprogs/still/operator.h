/* A reduction operator runs inside rank 1's MPI_Recv, and keeps that from seeing a
 * message which has been sent. The program defines slow(). */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

static void slow(void *in, void *inout, int *count, MPI_Datatype *type);

static void scenario(void) {
    int sum;
    MPI_Op op;
    MPI_Request reduction;
    MPI_Op_create(slow, 1, &op);
    usleep(rank == 0 ? 50000 : 0);
    MPI_Ireduce(&token, &sum, 1, MPI_INT, op, 1, WORLD, &reduction);
    if (rank == 0) {
        MPI_Wait(&reduction, MPI_STATUS_IGNORE);
        usleep(50000);
        release();
    }
    circle();
    MPI_Wait(&reduction, MPI_STATUS_IGNORE);
}
