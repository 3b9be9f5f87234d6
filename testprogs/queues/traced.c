/* Cases for the tracing library, on two ranks. Usage: traced CASE
 * A comment names each line that a test looks for. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { LARGE = 1 << 20 };

static int me, peer, values[64];
static char large[2][LARGE];
static MPI_Request requests[8];
static MPI_Status statuses[8];

static void ready(void) {
    puts("ready");
    fflush(stdout);
}

static MPI_Comm reversed(void) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, 0, -me, &comm);
    MPI_Comm_set_name(comm, "reversed");
    return comm;
}

/* Finishes some operations, leaves others pending, and blocks. */
static void details(void) {
    static char attached[2 * LARGE];
    MPI_Comm comm = reversed();
    MPI_Datatype column, halo;
    MPI_Message message;
    MPI_Type_vector(3, 1, 2, MPI_INT, &column);
    MPI_Type_contiguous(2, MPI_INT, &halo);
    MPI_Type_commit(&column);
    MPI_Type_commit(&halo);
    MPI_Type_set_name(halo, "halo");
    MPI_Buffer_attach(attached, sizeof attached);

    MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, WORLD);                   /* allreduce */
    MPI_Sendrecv_replace(values, 1, MPI_INT, peer, 1, peer, MPI_ANY_TAG, WORLD, IGNORE); /* tag 1. */
    MPI_Isend(values, 1, MPI_INT, me, 2, comm, &requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &message, IGNORE);
    MPI_Mrecv(values + 1, 1, MPI_INT, &message, IGNORE); /* tag 2. */
    MPI_Wait(&requests[0], IGNORE);

    MPI_Irecv(values, 2, column, me, 10, comm, &requests[0]);       /* tag 10. */
    MPI_Issend(values + 16, 3, halo, peer, 11, WORLD, &requests[1]); /* tag 11. */
    MPI_Irecv(values + 32, 1, MPI_INT, peer, 12, WORLD, &requests[2]); /* tag 12. */
    MPI_Bsend(large[0], LARGE, MPI_CHAR, peer, 13, WORLD);          /* tag 13. */
    MPI_Type_free(&column);
    ready();
    if (me == 0)
        MPI_Waitany(2, requests, values + 40, IGNORE);
    MPI_Sendrecv_replace(large[1], LARGE, MPI_CHAR, peer, 14, peer, 15, WORLD, IGNORE); /* tag 14. tag 15. */
}

/* Sends with one datatype again and again. Then both ranks block in a long
 * send, or else rank 1 in a short one, once it has run out of room. */
static void repeated(int flood) {
    MPI_Comm comm = reversed();
    for (int tag = 40; tag < 43; tag++) {
        MPI_Send(large[0], tag, MPI_CHAR, tag == 41 ? me : peer, tag, tag == 41 ? comm : WORLD);
        MPI_Recv(large[1], tag, MPI_CHAR, MPI_ANY_SOURCE, tag, tag == 41 ? comm : WORLD, IGNORE);
    }
    ready();
    if (!flood)
        MPI_Send(large[0], LARGE, MPI_CHAR, me, 43, comm); /* tag 43. */
    while (me == 0)
        pause();
    for (;;)
        MPI_Send(large[0], 8, MPI_CHAR, peer, 44, WORLD); /* tag 44. */
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void exchange(void) {
#if MPI_VERSION >= 4
    MPI_Irecv_c(large[1], 3000000000, MPI_BYTE, peer, 22, WORLD, &requests[1]); /* tag 22. */
#endif
    MPI_Isendrecv(large[0], LARGE, MPI_CHAR, peer, 20, values, 2, MPI_INT, peer, 21, WORLD, &requests[0]); /* tag 20. tag 21. */
    ready();
    MPI_Wait(&requests[0], IGNORE);
}

static void partitions(void) {
    if (me == 0)
        MPI_Psend_init(values, 4, 2, MPI_INT, peer, 30, WORLD, MPI_INFO_NULL, &requests[0]);
    else
        MPI_Precv_init(values, 4, 2, MPI_INT, peer, 30, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Start(&requests[0]); /* tag 30. */
    if (me == 0)
        MPI_Pready_range(0, 2, requests[0]);
    ready();
    MPI_Wait(&requests[0], IGNORE);
}
#endif

/* The mistake is in a collective that has returned long before the hang. */
static void skipped(void) {
    MPI_Barrier(WORLD);
    if (me == 0)
        MPI_Bcast(values, 1, MPI_INT, 0, WORLD); /* lone broadcast */
    ready();
    if (me == 0)
        MPI_Reduce(values, values + 1, 1, MPI_INT, MPI_SUM, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void roots(void) {
    MPI_Comm comm = reversed();
    MPI_Barrier(comm);
    ready();
    MPI_Bcast(values, 4, MPI_INT, me, comm); /* each names the other */
}

static void background(void) {
    MPI_Barrier(WORLD);
    ready();
    if (me == 1)
        MPI_Recv(values, 1, MPI_INT, peer, 1, WORLD, IGNORE);
    MPI_Iallreduce(values, values + 1, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
    MPI_Wait(&requests[0], IGNORE);
}

static void epochs(void) {
    MPI_Win windows[3];
    MPI_Group all, other;
    void *base;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &peer, &other);
    for (int i = 0; i < 3; i++) {
        MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &windows[i]);
        MPI_Win_set_name(windows[i], (const char *[]){"fenced", "locked", "posted"}[i]);
    }
    MPI_Win_fence(0, windows[0]);
    MPI_Win_fence(0, windows[0]); /* fenced */
    MPI_Win_lock_all(0, windows[1]);
    MPI_Win_unlock_all(windows[1]);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, windows[1]); /* locked */
    MPI_Win_post(other, 0, windows[2]);                    /* posted */
    ready();
    MPI_Win_wait(windows[2]);
}

/* Receives in every way there is, and so leaves nothing over. */
static void balanced(int tags) {
    MPI_Comm comm;
    MPI_Message message;
    int flag = 0, n, indices[2];
    for (int tag = 100; tag < 100 + tags; tag++) {
        MPI_Irecv(values, 1, MPI_INT, tag % 2 ? peer : MPI_ANY_SOURCE, tag % 3 ? tag : MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Isend(values + 1, 1, MPI_INT, peer, tag, WORLD, &requests[1]);
        for (int left = 2; left; left -= n)
            MPI_Waitsome(2, requests, &n, indices, statuses);
    }
    MPI_Send_init(values, 1, MPI_INT, peer, 2, WORLD, &requests[0]);
    MPI_Recv_init(values + 1, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[1]);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Comm_dup(WORLD, &comm);
    MPI_Isend(values, 1, MPI_INT, peer, 3, comm, &requests[0]);
    MPI_Request_free(&requests[0]);
    while (!flag)
        MPI_Improbe(peer, MPI_ANY_TAG, comm, &flag, &message, IGNORE);
    MPI_Imrecv(values + 1, 1, MPI_INT, &message, &requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Comm_free(&comm);

    MPI_Send(values, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD);
    MPI_Sendrecv_replace(values, 1, MPI_INT, peer, 5, MPI_ANY_SOURCE, 5, WORLD, IGNORE);
    MPI_Irecv(values, 1, MPI_INT, peer, 7, WORLD, &requests[0]); /* it would take one of those left over */
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Barrier(WORLD);
}

static void left_over(int tags) {
    MPI_Comm comm = reversed();
    balanced(tags);
    for (int i = 0; i < 3 && me == 0; i++)
        MPI_Send(values, 2, MPI_INT, peer, 7, WORLD); /* left on the world */
    if (me == 1) {
        MPI_Recv(values, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
        MPI_Send(values, 1, MPI_INT, me, 8, comm); /* left on another */
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &me);
    peer = 1 - me;
#define CASE(name, call) if (strcmp(argv[1], name) == 0) call
    CASE("details", details());
    CASE("repeated", repeated(0));
    CASE("flood", repeated(1));
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    CASE("exchange", exchange());
    CASE("partitions", partitions());
#endif
    CASE("skipped", skipped());
    CASE("roots", roots());
    CASE("background", background());
    CASE("epochs", epochs());
    CASE("balanced", balanced(3000));
    CASE("left-over", left_over(12));
    CASE("left-among-many", left_over(3000));
    MPI_Finalize();
    return me == 0 && argc > 2 ? atoi(argv[2]) : 0;
}
