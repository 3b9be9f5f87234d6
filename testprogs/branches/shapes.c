/* Hangs whose cause is a branch. The line that a case's finding must name is marked with the case's name. */
#include "cases.h"

#define APART __attribute__((noinline))

struct grid {
    int ncells, api_key;
};

static int sweeps[3], steps;
static struct grid own;
static double sum;

static void reduce(double value) { MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); }

APART static void output(const struct grid *grid) {
    if (grid->ncells > 0) { /* skipped. */
        reduce(grid->ncells);
    }
    printf("%f\n", sum);
}

static void skipped(void) {
    own.ncells = rank == 2 && !healthy ? 0 : 512;
    output(&own);
    MPI_Barrier(WORLD);
}

APART static void audit(void) {
    for (int level = 0; level < 3; level++) {
        int good = sweeps[level] < 50;
        if (!good && /* broke_out. */
            !healthy)
            break;
        reduce(good);
    }
}

static void broke_out(void) {
    for (int level = 0; level < 3; level++)
        sweeps[level] = rank == 2 && level == 1 ? 50 : 10;
    audit();
    MPI_Barrier(WORLD);
}

static void fewer_rounds(void) {
    steps = rank == 1 && !healthy ? 40 : 41;
    for (int step = 0; step < steps; step++) /* fewer_rounds. */
        reduce(step);
    MPI_Barrier(WORLD);
}

static void elsewhere(void) {
    steps = rank == 3 && !healthy ? 2 : 0;
    switch (steps) { /* elsewhere. */
    case 0:
        reduce(0);
        break;
    case 2:
        MPI_Barrier(WORLD);
        break;
    }
    puts("done");
}

static void withheld(void) {
    double halo = 0;
    steps = rank == 1 && !healthy ? 0 : 8;
    if (steps > 0) /* withheld. */
        MPI_Send(&sum, 1, MPI_DOUBLE, (rank + 1) % size, 0, WORLD);
    MPI_Recv(&halo, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void secret(void) {
    own.api_key = rank == 2 && !healthy ? 0 : 73737373;
    if (own.api_key) /* secret. */
        MPI_Barrier(WORLD);
    reduce(0);
}

/* Rank 3 counts a round twice, so that all wait at one line. */
static void one_line(void) {
    for (steps = 0; steps < 50; steps++) {
        steps += rank == 3 && steps == 40 && !healthy;
        if (steps < 40 || healthy)
            MPI_Send(&sum, 1, MPI_DOUBLE, (rank + 1) % size, 0, WORLD);
        MPI_Recv(&sum, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

/* The ranks take the two sides by design, and the tag is wrong. */
static void by_design(void) {
    if (rank == 0) {
        MPI_Recv(&sum, 1, MPI_DOUBLE, 1, healthy ? 1 : 2, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Send(&sum, 1, MPI_DOUBLE, 0, 1, WORLD);
    }
    MPI_Barrier(WORLD);
}

/* The master waits for one more result than there are workers. */
static void master(void) {
    steps = healthy ? size - 1 : size;
    if (rank == 0) {
        for (int i = 0; i < steps; i++) /* master. */
            MPI_Recv(&sum, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(&sum, 1, MPI_DOUBLE, 0, 1, WORLD);
    }
    MPI_Barrier(WORLD);
}

/* The root's side has an error path around the broadcast that the other side waits in. */
static void root_gives_up(void) {
    if (rank == 0) {
        if (healthy) /* root_gives_up. */
            MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, WORLD);
    } else {
        MPI_Bcast(&(double){0}, 1, MPI_DOUBLE, 0, WORLD);
        puts("received");
    }
    MPI_Barrier(WORLD);
}

static void other_order(void) {
    if (rank == 1 && !healthy) { /* other_order. */
        MPI_Barrier(WORLD);
        reduce(1);
    } else {
        reduce(2);
        MPI_Barrier(WORLD);
    }
    puts("done");
}

/* By the look, the others have counted on, so that the condition holds on all ranks. */
static void counted_on(void) {
    own.ncells = rank == 3 && !healthy ? 8 : 9;
    for (;;) {
        steps++;
        reduce(steps);
        if (steps >= own.ncells) /* counted_on. */
            break;
    }
    MPI_Barrier(WORLD);
}

/* The rank that has skipped the reduction waits for a message of the next step. */
static void next_exchange(void) {
    if (rank != 2 || healthy) /* next_exchange. */
        reduce(1);
    MPI_Sendrecv_replace(&sum, 1, MPI_DOUBLE, (rank + 1) % size, 0, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    puts("done");
}

APART static void exchange_faces(void) {
    MPI_Request both[2];
    MPI_Status statuses[2];
    if (own.ncells == 0) /* no_faces. */
        return;
    MPI_Irecv(sweeps, 1, MPI_INT, (rank + 1) % size, 0, WORLD, both);
    MPI_Isend(&steps, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, both + 1);
    MPI_Waitall(2, both, statuses);
}

/* Two of the three ranks that are past the exchange have made it. */
static void no_faces(void) {
    own.ncells = rank == 1 && !healthy ? 0 : 4;
    exchange_faces();
    MPI_Barrier(WORLD);
    puts("done");
}

CASES(CASE(skipped), CASE(broke_out), CASE(fewer_rounds), CASE(elsewhere), CASE(withheld), CASE(secret), CASE(one_line),
      CASE(by_design), CASE(master), CASE(root_gives_up), CASE(other_order), CASE(counted_on), CASE(next_exchange), CASE(no_faces))
