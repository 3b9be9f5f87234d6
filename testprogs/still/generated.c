/* Runs random programs that always finish: generated SEED ROUNDS.
 *
 * All ranks draw the same list of steps, and each does its own part in that order, so
 * no round can hang. One part in each round is held until the file go.ROUND exists. A
 * held message may be left to a second thread, while its rank goes on to later steps. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 12, COMMS = 3, MOST_RANKS = 8, LARGE = 1 << 16 };
enum { MESSAGE, BARRIER, ALLREDUCE, BCAST, ALLTOALLV, IBARRIER, KINDS };
enum { BLOCKING, SYNCHRONOUS_OR_PROBED, WAITED, WAITED_LATER, STYLES };
enum { ON_MAIN_THREAD, THREAD_SLEEPS, THREAD_SPINS, THREAD_AWAITS_THREAD, HOLDS };

struct step {
    int kind, comm, from, to, count, any_source, any_tag, send_style, receive_style;
};

static int rank, size, round_number, hold;
static unsigned seed;
/* The world, a copy, and the world in reverse order. A step with MPI_ANY_TAG has its own. */
static MPI_Comm comms[COMMS], private_comms[STEPS];
static struct step steps[STEPS];
static int buffers[STEPS][LARGE];
static MPI_Request pending[STEPS];
static sem_t gate_passed;

static int draw(int n) { return rand_r(&seed) / 16 % n; }

static void *await_gate(void *unused) {
    char name[32];
    snprintf(name, sizeof name, "go.%d", round_number);
    puts("held");
    fflush(stdout);
    while (access(name, F_OK) != 0)
        if (hold != THREAD_SPINS)
            usleep(10000);
    sem_post(&gate_passed);
    return unused;
}

static void message(int i) {
    struct step *s = &steps[i];
    MPI_Comm comm = s->any_tag ? private_comms[i] : comms[s->comm];
    int reversed = !s->any_tag && s->comm == 2, sends = rank == s->from;
    int peer = sends ? s->to : s->from, style = sends ? s->send_style : s->receive_style;
    peer = reversed ? size - 1 - peer : peer;
    int source = s->any_source ? MPI_ANY_SOURCE : peer, tag = s->any_tag ? MPI_ANY_TAG : i;
    if (style == SYNCHRONOUS_OR_PROBED && !sends)
        MPI_Probe(source, tag, comm, MPI_STATUS_IGNORE);
    if (style >= WAITED && sends)
        MPI_Issend(buffers[i], s->count, MPI_INT, peer, i, comm, &pending[i]);
    else if (style >= WAITED)
        MPI_Irecv(buffers[i], s->count, MPI_INT, source, tag, comm, &pending[i]);
    else if (sends)
        (style == BLOCKING ? MPI_Send : MPI_Ssend)(buffers[i], s->count, MPI_INT, peer, i, comm);
    else
        MPI_Recv(buffers[i], s->count, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
    if (style == WAITED)
        MPI_Wait(&pending[i], MPI_STATUS_IGNORE);
}

static void perform(int i) {
    int ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1}, places[MOST_RANKS] = {0, 1, 2, 3, 4, 5, 6, 7};
    struct step *s = &steps[i];
    MPI_Comm comm = comms[s->comm];
    switch (s->kind) {
    case MESSAGE:
        if (rank == s->from || rank == s->to)
            message(i);
        break;
    case BARRIER:
        MPI_Barrier(comm);
        break;
    case ALLREDUCE:
        MPI_Allreduce(MPI_IN_PLACE, buffers[i], s->count, MPI_INT, MPI_MAX, comm);
        break;
    case BCAST:
        MPI_Bcast(buffers[i], s->count, MPI_INT, s->to, comm);
        break;
    case ALLTOALLV:
        MPI_Alltoallv(places, ones, places, MPI_INT, buffers[i], ones, places, MPI_INT, comm);
        break;
    case IBARRIER:
        MPI_Ibarrier(comm, &pending[i]);
    }
}

static void *perform_late(void *step) {
    pthread_t keeper;
    if (hold == THREAD_AWAITS_THREAD)
        pthread_create(&keeper, NULL, await_gate, NULL);
    else
        await_gate(NULL);
    sem_wait(&gate_passed);
    if (hold == THREAD_AWAITS_THREAD)
        pthread_join(keeper, NULL);
    perform((struct step *)step - steps);
    return NULL;
}

static void draw_steps(int held) {
    for (int i = 0; i < STEPS; i++) {
        struct step *s = &steps[i];
        s->kind = draw(3) > 0 || (i == held && hold != ON_MAIN_THREAD) ? MESSAGE : draw(KINDS);
        s->comm = draw(COMMS);
        s->from = draw(size);
        s->to = (s->from + 1 + draw(size - 1)) % size;
        s->count = draw(3) > 0 ? 1 : LARGE;
        s->any_source = draw(3) == 0;
        s->any_tag = draw(4) == 0;
        s->send_style = draw(STYLES);
        s->receive_style = draw(STYLES);
        pending[i] = MPI_REQUEST_NULL;
    }
}

static void run_round(void) {
    int held = draw(STEPS / 2), one_by_one = draw(2), which;
    pthread_t helper = 0;
    hold = draw(HOLDS);
    draw_steps(held);
    int holder = draw(2) ? steps[held].from : steps[held].to;
    int delegated = rank == holder && hold != ON_MAIN_THREAD;
    if (delegated) /* that thread must not leave a request to this one */
        steps[held].send_style = steps[held].receive_style = SYNCHRONOUS_OR_PROBED;
    for (int i = 0; i < STEPS; i++) {
        if (i != held || rank != holder)
            perform(i);
        else if (delegated)
            pthread_create(&helper, NULL, perform_late, &steps[i]);
        else
            perform_late(&steps[i]);
    }
    for (int i = 0; i < STEPS && one_by_one; i++)
        MPI_Waitany(STEPS, pending, &which, MPI_STATUS_IGNORE);
    MPI_Status statuses[STEPS];
    MPI_Waitall(STEPS, pending, statuses);
    if (delegated)
        pthread_join(helper, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 3 || size < 2 || size > MOST_RANKS || provided != MPI_THREAD_MULTIPLE)
        MPI_Abort(MPI_COMM_WORLD, 2);
    seed = atoi(argv[1]);
    sem_init(&gate_passed, 0, 0);
    comms[0] = MPI_COMM_WORLD;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[2]);
    for (int i = 0; i < STEPS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &private_comms[i]);
    for (round_number = 1; round_number <= atoi(argv[2]); round_number++)
        run_round();
    MPI_Finalize();
    puts("correct");
    return 0;
}
