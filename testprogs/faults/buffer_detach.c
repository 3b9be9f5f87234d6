/* Pairs of ranks wait for their buffered sends to leave before either receives. The
 * call is not tied to a request, so there is no proof.
 *
 * Expect: stalled cycle 0-3
 */
#include "corpus.h"

#define COUNT (1 << 18)

static void step(void) {
    static int out[COUNT], in[COUNT], room[2 * COUNT];
    void *detached;
    int bytes;
    out[0] = rank;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    MPI_Comm_attach_buffer(WORLD, room, sizeof room);
#define DETACH(...) MPI_Comm_detach_buffer(WORLD, __VA_ARGS__)
#else
    MPI_Buffer_attach(room, sizeof room);
#define DETACH MPI_Buffer_detach
#endif
    MPI_Bsend(out, COUNT, MPI_INT, rank ^ 1, 0, WORLD);
    if (healthy)
        MPI_Recv(in, COUNT, MPI_INT, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    DETACH(&detached, &bytes); /* HERE */
    expect(in[0], rank ^ 1);
}
