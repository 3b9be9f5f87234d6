/* Ranks that are a round, a message or a collective apart. */
#include "cases.h"

static void wrong_tag(void) {
    int cells = 64;
    if (rank == 0)
        MPI_Send(&cells, 1, MPI_INT, 1, 20, WORLD);
    else
        MPI_Recv(&cells, 1, MPI_INT, 0, healthy ? 20 : 21, WORLD, MPI_STATUS_IGNORE); /* wrong_tag. */
}

static __attribute__((noinline)) void audit(void) {
    for (int level = 0; level < 3; level++) {
        int good = rank != 2 || level != 1;
        if (!good && !healthy)
            break;
        MPI_Allreduce(MPI_IN_PLACE, &good, 1, MPI_INT, MPI_MIN, WORLD); /* early_break. */
    }
}

static void early_break(void) {
    audit();
    MPI_Barrier(WORLD);
}

static void receive_too_many(void) {
    int result = 7;
    if (rank > 0)
        MPI_Send(&result, 1, MPI_INT, 0, 9, WORLD);
    for (int i = healthy; rank == 0 && i < size; i++)
        MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE); /* receive_too_many. */
    MPI_Barrier(WORLD);
}

/* The workers take the stop that is left over from the first round for that of the second. */
static void stale_stop(void) {
    enum { TASK = 1, ANSWER, STOP };
    int value = 0;
    for (int round = 0; round < 2; round++) {
        for (int worker = 1; rank == 0 && worker < size; worker++) {
            MPI_Send(&value, 1, MPI_INT, worker, TASK, WORLD);
            MPI_Recv(&value, 1, MPI_INT, worker, ANSWER, WORLD, MPI_STATUS_IGNORE); /* stale_stop. */
            for (int stops = healthy; stops < 2; stops++)
                MPI_Send(&value, 0, MPI_INT, worker, STOP, WORLD);
        }
        for (MPI_Status got = {.MPI_TAG = TASK}; rank > 0 && got.MPI_TAG != STOP;) {
            MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &got);
            if (got.MPI_TAG == TASK)
                MPI_Send(&value, 1, MPI_INT, 0, ANSWER, WORLD);
        }
        MPI_Barrier(WORLD);
    }
}

static void own_root(void) {
    double mass = 2, total;
    MPI_Reduce(&mass, &total, 1, MPI_DOUBLE, MPI_SUM, healthy ? 0 : rank, WORLD); /* own_root. */
}

static void too_large(void) {
    int values[3] = {0};
    sleep(1); /* a rank that fails in its first moments may not be held */
    if (rank == 0)
        MPI_Send(values, healthy ? 2 : 3, MPI_INT, 1, 7, WORLD);
    else
        MPI_Recv(values, 2, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE); /* too_large. */
    MPI_Barrier(WORLD);
}

/* Rank 2 leaves out its send to the right, while its right neighbour holds the message from the other side. */
static void dropped_send(void) {
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    double edge[4] = {0};
    MPI_Request sends[2];
    MPI_Isend(edge, 1, MPI_DOUBLE, left, 0, WORLD, &sends[0]);
    MPI_Isend(edge, 2, MPI_DOUBLE, rank == 2 && !healthy ? MPI_PROC_NULL : right, 0, WORLD, &sends[1]);
    MPI_Recv(edge + 2, 2, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE); /* dropped_send. */
    MPI_Recv(edge + 2, 1, MPI_DOUBLE, right, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++)
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

/* Rank 1's later reductions are paired with the others' earlier ones, which are of the same size. */
static void one_ahead(void) {
    int value = rank;
    if (rank != 1 || healthy)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD); /* one_ahead. */
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD);
}

/* Only the root needs rank 2, so the others go on with it. */
static void skipped_gather(void) {
    int all[4];
    if (rank != 2 || healthy)
        MPI_Gatherv(&rank, 1, MPI_INT, all, (int[]){1, 1, 1, 1}, (int[]){0, 1, 2, 3}, MPI_INT, 0, WORLD); /* skipped_gather. */
    MPI_Barrier(WORLD);
}

CASES(CASE(wrong_tag), CASE(early_break), CASE(receive_too_many), CASE(stale_stop), CASE(own_root), CASE(too_large), CASE(dropped_send),
      CASE(one_ahead), CASE(skipped_gather))
