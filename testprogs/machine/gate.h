/* The programs here are in the form of ../causes. e2e/machine and e2e/cluster have the machines that they need. */
#define _GNU_SOURCE
#include "../causes/cases.h"

static void announce(void) {
    printf("rank %d is pid %d\n", rank, getpid());
    fflush(stdout);
}

/* Holds the ranks while there is a file called `hold`, so that a test can first see that they are watched. */
static inline void gate(void) {
    announce();
    while (access("hold", F_OK) == 0)
        usleep(10000);
    MPI_Barrier(WORLD);
}

/* Defines a case whose body rank 1 runs while the others wait for it. */
#define ON_RANK_1(name)                                                                                                \
    static void name##_body(void);                                                                                     \
    static void name(void) {                                                                                           \
        gate();                                                                                                        \
        if (rank == 1)                                                                                                 \
            name##_body();                                                                                             \
        MPI_Barrier(WORLD);                                                                                            \
    }                                                                                                                  \
    static void name##_body(void)
