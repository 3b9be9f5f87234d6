/* A healthy job to set breakpoints in. It iterates until there is a file
 * called `stop`, and checks every result. Compile it with -O0 or -Og. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum phase { WARM_UP, STEADY };

struct cell {
    double heat[3];
    enum phase phase;
    const char *label;
    struct cell *next;
    int tilt : 4;
    bool edge : 1;
};

static int rank, size;
static long rounds;

static long factorial(int n) {
    if (n <= 1)
        return 1;
    long below = factorial(n - 1); /* RECURSE */
    return n * below;              /* MULTIPLY */
}

static double weigh(const struct cell *c, int scale) {
    double sum = c->heat[0] + c->heat[1]; /* WEIGH */
    return scale * sum;
}

static int iterate(int round) {
    struct cell last = {.label = "last"};
    struct cell first = {{rank, 0.5, -2}, STEADY, "first", &last, -3, true};
    int grid[2][3] = {{1, 2, 3}, {4, 5, rank}}, total, token = round;
    float residual = rank == 2 ? 1e6f : 0.25f;
    double weight = weigh(&first, 2); /* CALL */
    long six = factorial(3);          /* AFTER_CALL */
    if (rank == 0)
        MPI_Recv(&token, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* RECEIVE */
    if (rank == 1)                                                             /* AFTER_RECEIVE */
        MPI_Send(&token, 1, MPI_INT, 0, 5, MPI_COMM_WORLD);
    MPI_Allreduce(&grid[1][2], &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    rounds++; /* COUNT */
    return weight == 2 * rank + 1 && six == 6 && token == round && total == size * (size - 1) / 2 && residual > 0;
}

int main(int argc, char **argv) {
    int correct = 1, more = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank); /* STARTED */
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    puts("ready");
    fflush(stdout);
    for (int round = 0; more; round++) {
        correct &= iterate(round);
        usleep(2000);
        more = access("stop", F_OK) != 0;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    puts(correct ? "correct" : "wrong");
    return !correct;
}
