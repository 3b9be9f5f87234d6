/* What the programs here share; see ../README.md. Each defines scenario(), in which
 * the job stands still for a while and looks deadlocked, and then goes on. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#endif

#define WORLD MPI_COMM_WORLD

static int rank, token;
/* How long to stand still, and when that is over. */
static unsigned micros;
static struct timespec end;

static void scenario(void);

static inline void check(int ok) {
    if (!ok) {
        perror("still");
        MPI_Abort(WORLD, 1);
    }
}

static inline struct timespec span(void) {
    struct timespec t = {micros / 1000000, micros % 1000000 * 1000L};
    return t;
}

static inline int over(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec > end.tv_sec || (now.tv_sec == end.tv_sec && now.tv_nsec >= end.tv_nsec);
}

/* Ranks 0 and 1 both receive first. Only release(), on rank 0, ends that. */
static inline void circle(void) {
    int in;
    if (rank < 2)
        MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(&in, 1, MPI_INT, 0, 0, WORLD);
}

static inline void release(void) { MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD); }

/* Runs circle() while rank 0 has a second thread. */
static inline void circle_with_thread(void *(*body)(void *)) {
    pthread_t thread;
    if (rank != 0) {
        circle();
        return;
    }
    check(pthread_create(&thread, NULL, body, NULL) == 0);
    circle();
    pthread_join(thread, NULL);
}

/* Returns a pipe on which a child process writes a line when the time is up. */
static inline FILE *slow_pipe(void) {
    char command[64];
    snprintf(command, sizeof command, "sleep %u.%06u; echo go", micros / 1000000, micros % 1000000);
    FILE *pipe = popen(command, "r");
    check(pipe != NULL);
    return pipe;
}

/* Starts a POSIX timer that expires when the time is up. */
static inline void start_timer(struct sigevent *event) {
    timer_t timer;
    struct itimerspec when = {{0, 0}, span()};
    check(timer_create(CLOCK_MONOTONIC, event, &timer) == 0 && timer_settime(timer, 0, &when, NULL) == 0);
}

/* Built with -DLIBRARY, this is what host.c calls. */
#ifndef LIBRARY
#define still_main main
#elif defined __cplusplus
extern "C"
#endif
int still_main(int argc, char **argv) {
    int provided;
    micros = 1e6 * (argc > 1 ? atof(argv[1]) : 20);
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
    check(provided >= THREAD_LEVEL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec / 1000 + micros) / 1000000;
    end.tv_nsec = (end.tv_nsec / 1000 + micros) % 1000000 * 1000;
    puts("ready");
    fflush(stdout);
    scenario();
    MPI_Finalize();
    puts("correct");
    return 0;
}
