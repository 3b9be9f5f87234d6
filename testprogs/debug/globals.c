/* Has variables whose addresses clang gives by DWARF 5's indexes. Link it with elsewhere.c. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int counter = 42;
double table[3] = {1.5, 2.5, 3.5};
static volatile int hidden = 7;
int touch_elsewhere(void);

int main(int argc, char **argv) {
    static volatile int calls = 5;
    MPI_Init(&argc, &argv);
    puts("ready");
    fflush(stdout);
    while (access("stop", F_OK) != 0)
        usleep(1000); /* WAIT */
    puts(counter + hidden + calls + touch_elsewhere() == 67 ? "correct" : "wrong");
    MPI_Finalize();
    return 0;
}
