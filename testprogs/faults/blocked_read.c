/* Rank 0 reads its input from a pipe that nobody writes to.
 *
 * Expect: stalled straggler 0
 */
#include "corpus.h"

static void step(void) {
    int ends[2];
    char input = 0;
    if (rank == 0) {
        expect(pipe(ends), 0);
        if (healthy)
            expect(write(ends[1], "x", 1), 1);
        expect(read(ends[0], &input, 1), 1); /* HERE */
        close(ends[0]);
        close(ends[1]);
    }
    MPI_Bcast(&input, 1, MPI_CHAR, 0, WORLD);
    expect(input, 'x');
}
