/* Neither hangs nor fails, but earns three warnings: it leaves 3,000 messages
 * waiting at rank 0, holds 1,100 communicators, and has one rank at another
 * thread level. It runs until there is a file called `stop`. */
static int level(void);
#define THREAD_LEVEL level()
#include "corpus.h"

static int level(void) {
    const char *me = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    return me && atoi(me) == 3 ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
}

static void step(void) {
    MPI_Comm leaked;
    int item;
    for (int i = 0; i < 1100; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &leaked);
    for (int i = 0; rank == 1 && i < 3000; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 8, WORLD);
    MPI_Barrier(WORLD);
    puts("flooded");
    fflush(stdout);
    while (again(MPI_Wtime() + 1))
        continue;
    for (int i = 0; rank == 0 && i < 3000; i++) {
        MPI_Recv(&item, 1, MPI_INT, 1, 8, WORLD, MPI_STATUS_IGNORE);
        expect(item, i);
    }
}
