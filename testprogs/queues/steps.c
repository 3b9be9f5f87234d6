/* Two ranks that go through the steps that the arguments name, on a copy of the
 * world. A step lasts until the file "next" has as many bytes as steps have begun.
 * Both ranks print "step N" as each begins. Usage: steps STEP...
 *
 * These never stand still:
 *   allreduce  a collective
 *   exchange   MPI_Sendrecv_replace
 *   pingpong   the same message, back and forth
 *   probe      the same, but each message is probed before it is received
 *   strided    huge messages of a datatype that has to be packed
 *   fence      puts between fences
 *   lock       puts under a lock
 *
 * These are deadlocks, and so come last:
 *   ssend      both send first
 *   typo       rank 0 probes for a tag that rank 1 does not send
 *   barrier    rank 1 waits for a message from rank 0, which is in MPI_Barrier */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { TAG = 3, LARGE = 1 << 20 };

static MPI_Comm comm;
static MPI_Win window;
static MPI_Datatype strided;
static int me, *buffer;

#define IS(name) (strcmp(step, name) == 0)

/* Does one round of a step. Both ranks learn from it whether rank 0 has set `last`. */
static int round_of(const char *step, int last) {
    int peer = 1 - me, count = IS("strided") ? LARGE : 1;
    MPI_Datatype type = IS("strided") ? strided : MPI_INT;
    buffer[0] = last;
    if (IS("allreduce")) {
        MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_MAX, comm);
    } else if (IS("exchange")) {
        MPI_Sendrecv_replace(buffer, 1, MPI_INT, peer, TAG, peer, TAG, comm, MPI_STATUS_IGNORE);
    } else if (IS("pingpong") || IS("probe") || IS("strided")) {
        for (int turn = 0; turn < 2; turn++) {
            if (turn == me) {
                MPI_Send(buffer, count, type, peer, TAG, comm);
                continue;
            }
            if (IS("probe"))
                MPI_Probe(peer, TAG, comm, MPI_STATUS_IGNORE);
            MPI_Recv(buffer, count, type, peer, TAG, comm, MPI_STATUS_IGNORE);
        }
    } else if (IS("ssend")) {
        MPI_Ssend(buffer, 1, MPI_INT, peer, TAG, comm);
    } else if (IS("typo") && me == 0) {
        MPI_Probe(peer, TAG + 1, comm, MPI_STATUS_IGNORE);
    } else if (IS("typo")) {
        MPI_Ssend(buffer, 1, MPI_INT, peer, TAG, comm);
    } else if (IS("barrier") && me == 0) {
        MPI_Barrier(comm);
    } else if (IS("barrier")) {
        MPI_Recv(buffer, 1, MPI_INT, peer, TAG, comm, MPI_STATUS_IGNORE);
    } else {
        abort();
    }
    return last || buffer[0];
}

static int is_over(int begun) {
    struct stat file;
    return stat("next", &file) == 0 && file.st_size >= begun;
}

/* One-sided steps make no other call, lest its traffic be counted. */
static void one_sided(const char *step, int begun) {
    int *shared, last = 0;
    MPI_Win_allocate(sizeof *shared, 1, MPI_INFO_NULL, comm, &shared, &window);
    *shared = 0;
    MPI_Barrier(comm);
    for (unsigned n = 0; IS("lock") && (n % 1024 || !is_over(begun)); n++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Put(&last, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    for (unsigned n = 0; IS("fence"); n++) {
        MPI_Win_fence(0, window);
        if (last || *(volatile int *)shared)
            break;
        MPI_Win_fence(0, window);
        last = me == 0 && n % 64 == 0 && is_over(begun);
        if (last)
            MPI_Put(&last, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    int level, several_vcis = getenv("MPIR_CVAR_CH4_NUM_VCIS") != NULL;
    MPI_Init_thread(&argc, &argv, several_vcis ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    buffer = calloc(LARGE, 4 * sizeof *buffer);
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        MPI_Barrier(MPI_COMM_WORLD);
        printf("step %d\n", i);
        fflush(stdout);
        if (IS("fence") || IS("lock"))
            one_sided(step, i);
        else
            for (unsigned n = 0; !round_of(step, me == 0 && (n % 64 == 0 || IS("strided")) && is_over(i)); n++)
                ;
    }
    MPI_Finalize();
}
