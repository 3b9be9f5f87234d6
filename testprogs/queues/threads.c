/* Threads that pass messages to their own rank at once, so that they keep being
 * given each other's handles. Each then leaves a receive pending and blocks in
 * another, or with an argument ends. Prints how often the tracing library
 * allocated meanwhile. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 3, ROUNDS = 150, BATCH = 50 };

static int blocks, allocations;
static pthread_barrier_t together;
static __thread int watching;

static void count(void *caller) {
    Dl_info module;
    if (watching) {
        watching = 0; /* dladdr may allocate */
        if (dladdr(caller, &module) && strstr(module.dli_fname, "libpdbg"))
            __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
        watching = 1;
    }
}

void *malloc(size_t size) {
    void *__libc_malloc(size_t);
    count(__builtin_return_address(0));
    return __libc_malloc(size);
}

static void *work(void *argument) {
    int id = (int)(intptr_t)argument, in[BATCH], out[BATCH];
    MPI_Request requests[2 * BATCH];
    MPI_Status *volatile ignore = MPI_STATUSES_IGNORE; /* GCC takes MPICH's for an empty array */
    for (int round = 0; round < ROUNDS; round++) {
        watching = round > 0;
        for (int i = 0; i < BATCH; i++) {
            out[i] = round + i;
            MPI_Irecv(&in[i], 1, MPI_INT, i % 2 ? MPI_ANY_SOURCE : 0, id, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(&out[i], 1, MPI_INT, 0, id, MPI_COMM_WORLD, &requests[BATCH + i]);
        }
        MPI_Waitall(2 * BATCH, requests, ignore);
        if (memcmp(in, out, sizeof in) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    watching = 0;
    if (pthread_barrier_wait(&together) == PTHREAD_BARRIER_SERIAL_THREAD) {
        printf("ready after %d allocations\n", allocations);
        fflush(stdout);
    }
    if (blocks) {
        MPI_Irecv(in, 1, MPI_INT, 0, 10 + id, MPI_COMM_WORLD, requests);        /* pending */
        MPI_Recv(out, 1, MPI_INT, 0, 20 + id, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* blocking */
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (level != MPI_THREAD_MULTIPLE)
        MPI_Abort(MPI_COMM_WORLD, 2);
    blocks = argc == 1;
    pthread_barrier_init(&together, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
