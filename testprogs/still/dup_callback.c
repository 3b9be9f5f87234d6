/* Still: a copy callback inside MPI_Comm_dup waits for rank 2 and then releases rank 1.
 * At -O2 the callback leaves no frame.
 *
 * Ranks: 3
 */
#include "attribute.h"

#define ON_COPY(name) \
    static int name(MPI_Comm comm __attribute__((unused)), int key __attribute__((unused)), void *extra __attribute__((unused)), \
                    void *in __attribute__((unused)), void *out __attribute__((unused)), int *copied)

static int calls;

/* The order of copy callbacks is not defined, so one function serves both turns. */
ON_COPY(hear_then_tell) {
    *copied = 0;
    if (calls++ == 0)
        return MPI_Probe(2, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&token, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
}

static void scenario(void) {
    MPI_Comm copy;
    if (rank == 0) {
        attach(MPI_COMM_SELF, hear_then_tell, MPI_COMM_NULL_DELETE_FN);
        attach(MPI_COMM_SELF, hear_then_tell, MPI_COMM_NULL_DELETE_FN);
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
    } else if (rank == 1) {
        MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        usleep(micros);
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
    }
}
