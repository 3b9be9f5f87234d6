/* Faulty programs of three ranks, on MPI and NCCL: faults CASE[,CASE…] [healthy].
 * The line that a finding must show is marked with the case's name and a full stop. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "simulated.h"

enum { SIZE = 3, COUNT = 1024 };
static int rank, faulty;
static float result[COUNT];
static void *data;
static ncclComm_t comm, other, unused;

static void all_reduce(ncclComm_t on) { ncclAllReduce(data, data, COUNT, ncclFloat, ncclSum, on, NULL); }

static void broadcast(void) { ncclBroadcast(data, data, COUNT, ncclFloat, 0, comm, NULL); }

static void rest(void *milliseconds) { usleep(1000 * (size_t)milliseconds); }

/* It stands for a kernel of the program's own. */
static void occupy_gpu(size_t milliseconds) { cudaLaunchHostFunc(NULL, rest, (void *)milliseconds); }

static ncclComm_t new_comm(int takes_part) {
    ncclUniqueId id;
    ncclComm_t made = NULL;
    if (rank == 0)
        ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (takes_part)
        ncclCommInitRank(&made, SIZE, id, rank); /* init. */
    return made;
}

static void skip(void) {
    for (int i = 0; i < 2 - (faulty && rank == 1); i++)
        all_reduce(comm);
    cudaStreamSynchronize(NULL); /* skip. */
    if (faulty)
        pause();
}

static void crossed(void) {
    if (!faulty || rank != 2)
        all_reduce(comm);
    cudaMemcpy(result, data, sizeof result, cudaMemcpyDeviceToHost); /* crossed. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (faulty && rank == 2)
        all_reduce(comm);
}

static void kinds(void) {
    if (faulty && rank == 2)
        broadcast();
    else
        all_reduce(comm);
    all_reduce(comm);
    cudaStreamSynchronize(NULL); /* kinds. */
}

static void order(void) {
    for (int i = 0; i < 2; i++) {
        all_reduce(i == (faulty && rank == 0) ? comm : other);
        cudaStreamSynchronize(NULL); /* order. */
    }
}

static void pass_on(ncclComm_t on, int wrongly) {
    int receives_first = wrongly || rank == 0;
    if (receives_first)
        ncclRecv(data, COUNT, ncclFloat, (rank + 1) % SIZE, on, NULL); /* first_ring. */
    if (!wrongly)
        ncclSend(data, COUNT, ncclFloat, (rank + SIZE - 1) % SIZE, on, NULL);
    if (!receives_first)
        ncclRecv(data, COUNT, ncclFloat, (rank + 1) % SIZE, on, NULL);
    cudaStreamSynchronize(NULL); /* ring. */
}

static void ring(void) { pass_on(comm, faulty); }

/* These two hang while NCCL connects. */
static void first_ring(void) { pass_on(unused, faulty); }

static void first(void) {
    if (!faulty || rank != 1)
        ncclAllReduce(data, data, COUNT, ncclFloat, ncclSum, unused, NULL); /* first. */
    if (faulty)
        pause();
}

/* All launch the collective, but on rank 1 it is behind a send that nobody receives. */
static void stray(void) {
    if (rank == 1)
        ncclSend(data, COUNT, ncclFloat, 0, comm, NULL);
    if (rank == 0 && !faulty)
        ncclRecv(data, COUNT, ncclFloat, 1, comm, NULL);
    all_reduce(comm);
    cudaStreamSynchronize(NULL); /* stray. */
}

/* It has no mistake, and hangs with SIMULATED_BREAK=3. */
static void network(void) {
    all_reduce(comm);
    all_reduce(comm);
    cudaStreamSynchronize(NULL); /* network. */
}

static void finalized(void) {
    if (faulty && rank == 0)
        return;
    all_reduce(comm);
    cudaStreamSynchronize(NULL); /* finalized. */
}

static void init(void) {
    new_comm(!faulty || rank != 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The mistake is in MPI alone. */
static void tag(void) {
    network();
    if (rank == 0)
        MPI_Send(result, 1, MPI_FLOAT, 1, faulty ? 41 : 14, MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Recv(result, 1, MPI_FLOAT, 0, 14, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* tag. */
    MPI_Barrier(MPI_COMM_WORLD);
}

/* These two have no mistake, and never end unless they are healthy. */
static void kernel(void) {
    network();
    occupy_gpu(faulty ? 1000000 : 700);
    cudaStreamSynchronize(NULL);
}

static void busy(void) {
    for (int step = 0; faulty || step < 50; step++) {
        occupy_gpu(1 + rank);
        all_reduce(comm);
        cudaStreamSynchronize(NULL);
    }
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {CASE(skip), CASE(crossed), CASE(kinds), CASE(order), CASE(ring), CASE(first_ring), CASE(first),
             CASE(stray), CASE(network), CASE(finalized), CASE(init), CASE(tag), CASE(kernel), CASE(busy)};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    faulty = argc < 3;
    char host[] = {'0' + rank, 0};
    setenv("NCCL_HOSTID", host, 1); /* NCCL lets only different nodes use GPU 0 */
    cudaMalloc(&data, sizeof result);
    comm = new_comm(1);
    other = new_comm(1);
    unused = new_comm(1);
    all_reduce(comm);
    all_reduce(other);
    broadcast();
    pass_on(comm, 0);
    puts("ready");
    fflush(stdout);
    for (char *name = strtok(argv[1], ","); name; name = strtok(NULL, ","))
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (!strcmp(name, cases[i].name))
                cases[i].run();
    ncclCommDestroy(comm);
    ncclCommDestroy(other);
    ncclCommDestroy(unused);
    return MPI_Finalize();
}
