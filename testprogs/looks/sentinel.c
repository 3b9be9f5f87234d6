/* A healthy job that notices if it is disturbed. Until the file "finish"
 * appears it passes checked messages round a ring, sends itself queued signals,
 * sleeps in calls that a stop would interrupt, and starts threads and processes. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long sent, received, interrupted;
static atomic_int finishing;

static void count_signal(int signal_number)
{
    (void)signal_number;
    received++;
}

static void *nothing(void *argument) { return argument; }

static void *sleeper(void *timeout_ms)
{
    struct epoll_event event;
    int poller = epoll_create1(0);

    while (!finishing)
        if (epoll_wait(poller, &event, 1, (int)(long)timeout_ms) < 0 && errno == EINTR)
            interrupted++;
    return NULL;
}

static void churn(void)
{
    pthread_t thread;
    pid_t child;

    if (pthread_create(&thread, NULL, nothing, NULL) == 0)
        pthread_join(thread, NULL);
    if ((child = vfork()) == 0) {
        execl("/bin/true", "true", (char *)NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    int rank, size, provided, done = 0;
    long wrong = 0, round = 0;
    pthread_t sleepers[2];
    sigset_t others;

    /* The threads that are started from here on leave signals to this one. */
    sigemptyset(&others);
    sigaddset(&others, SIGRTMIN);
    sigaddset(&others, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &others, NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    pthread_create(&sleepers[0], NULL, sleeper, (void *)1L);
    pthread_create(&sleepers[1], NULL, sleeper, (void *)200L);
    signal(SIGRTMIN, count_signal);
    pthread_sigmask(SIG_UNBLOCK, &others, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("ready %d pid %d\n", rank, (int)getpid());
    fflush(stdout);

    for (; !done; round++) {
        int previous = (rank + size - 1) % size;
        long out = round * size + rank, in = -1;

        MPI_Sendrecv(&out, 1, MPI_LONG, (rank + 1) % size, 0, &in, 1, MPI_LONG, previous, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        wrong += in != round * size + previous;
        sent += pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){0}) == 0;
        if (round % 2000 == 0)
            churn();
        if (round % 100 == 0) {
            done = access("finish", F_OK) == 0;
            MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    finishing = 1;
    pthread_join(sleepers[0], NULL);
    pthread_join(sleepers[1], NULL);
    printf("result: %ld wrong, %ld signals lost, %ld interrupted; %ld signals in %ld rounds\n",
           wrong, sent - received, (long)interrupted, (long)sent, round);
    MPI_Finalize();
    return 0;
}
