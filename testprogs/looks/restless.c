/* A process, without MPI, that is hard to look at in the way that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void announce(void)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
}

static void *nothing(void *argument) { return argument; }

static __attribute__((noinline)) int recurse(volatile int depth)
{
    if (depth == 0) {
        announce();
        return pause();
    }
    return recurse(depth - 1) + depth;
}

/* Starts threads and processes, and then itself again, a number of times. */
static int churn(char *self, int left)
{
    char count[16];

    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        int status;
        pid_t child;

        if (pthread_create(&thread, NULL, nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
        if ((child = fork()) == 0)
            _exit(7);
        if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 7)
            return 2;
    }
    snprintf(count, sizeof count, "%d", left - 1);
    return left > 0 ? execl(self, self, "churn", count, (char *)NULL) : 0;
}

static void *doze(void *argument)
{
    pause();
    return argument;
}

/* Becomes itself again while many other threads live, a number of times. */
static int crowded_exec(char *self, int left)
{
    char count[16];
    pthread_t thread;

    for (int i = 0; i < 40; i++)
        if (pthread_create(&thread, NULL, doze, NULL) != 0)
            return 1;
    usleep(left % 16 * 200);
    snprintf(count, sizeof count, "%d", left - 1);
    return left > 0 ? execl(self, self, "exec", count, (char *)NULL) : 0;
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "recurse"))
        return recurse(10000) < 0;
    if (argc < 3) {
        announce();
        usleep(200000);
    }
    if (!strcmp(argv[1], "churn"))
        return churn(argv[0], argc > 2 ? atoi(argv[2]) : 60) != 0;
    if (!strcmp(argv[1], "exec"))
        return crowded_exec(argv[0], argc > 2 ? atoi(argv[2]) : 200) != 0;
    /* The parent of a vfork sleeps uninterruptibly until its child ends. */
    if (vfork() == 0)
        _exit(pause());
    return 0;
}
