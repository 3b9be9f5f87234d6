/* A correct program that a tracer could harm, in the way that its first argument names.
 * It waits for the file "go", and exits with 1 if it was harmed. With "crash" as its
 * last argument, it waits for the file "crash" afterwards, and crashes. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[8 << 20];
static void *volatile block;

static int exists(const char *name) { return access(name, F_OK) == 0; }

static void await_file(const char *name)
{
    while (!exists(name))
        usleep(10000);
}

static void start_reader(int ends[2])
{
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], data, 64 << 10) > 0)
            ;
        _exit(0);
    }
    close(ends[0]);
}

/* Makes large writes until the file "stop" exists. */
static int write_on(int to_socket)
{
    int ends[2], cut = 0;
    struct rusage usage;

    if ((to_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0)
        return 2;
    start_reader(ends);
    for (int announced = 0; !exists("stop");) {
        cut += (to_socket ? send(ends[1], data, sizeof data, 0) : write(ends[1], data, sizeof data)) != sizeof data;
        /* The kernel does not count a socket's bytes, so only the sleeps show its writer. */
        getrusage(RUSAGE_THREAD, &usage);
        if (!announced && (!to_socket || usage.ru_nvcsw > 10000))
            announced = puts("writing") >= 0;
    }
    close(ends[1]);
    printf("cut %d\n", cut);
    return cut != 0;
}

static void *nothing(void *argument) { return argument; }

static void handle(int signal_number) { (void)signal_number; }

/* Starts threads or raises signals, a number of times or until the file "stop" exists. */
static int flood(int with_threads, long count)
{
    double began = MPI_Wtime();
    pthread_t thread;

    signal(SIGUSR1, handle);
    for (long i = 0; count > 0 ? i < count : !exists("stop"); i++) {
        if (!with_threads)
            raise(SIGUSR1);
        else if (pthread_create(&thread, NULL, nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    printf("seconds %f\n", MPI_Wtime() - began);
    return 0;
}

static __attribute__((noinline)) void *leak(void *unused)
{
    block = malloc(12345);
    block = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    int rank, harmed = 0;
    pthread_t thread;

    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("ready %d pid %d\n", rank, (int)getpid());
    await_file("go");
    if (!strcmp(how, "pipe") || !strcmp(how, "socket"))
        harmed = write_on(!strcmp(how, "socket"));
    if (!strcmp(how, "threads") || !strcmp(how, "signals"))
        harmed = flood(!strcmp(how, "threads"), argc > 2 ? atol(argv[2]) : 0);
    if (!strcmp(how, "leak"))
        harmed = pthread_create(&thread, NULL, leak, NULL) != 0 || pthread_join(thread, NULL) != 0;
    if (!strcmp(how, "child") && fork() == 0) {
        await_file("crash");
        sleep(1);
        _exit(0);
    }
    if (!harmed && !strcmp(argv[argc - 1], "crash")) {
        puts("unharmed");
        await_file("crash");
        *(volatile int *)block = 1;
    }
    MPI_Finalize();
    return harmed;
}
