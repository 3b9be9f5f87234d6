/* Starts children in every way, once the file "go" is there, and checks how each ends.
 * They run code in which a debugger has breakpoints: `shared` and execve. Meanwhile a
 * thread calls `tick`, and no call may be missed. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS = 7, TICKS = 200 };

static int wrong, pipe_ends[2];

static int shared(void) { return STATUS; }

static void tick(int number) { (void)number; }

static void *count(void *unused) {
    for (int i = 1; i <= TICKS; i++)
        tick(i);
    return unused;
}

static void expect(const char *way, int status) {
    if (!WIFEXITED(status) || WEXITSTATUS(status) != STATUS) {
        printf("the child of %s ended with %#x\n", way, status);
        wrong = 1;
    }
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

static pid_t by_vfork(int waits) {
    char byte;
    pid_t child = vfork();
    if (child == 0)
        _exit(waits && read(pipe_ends[0], &byte, 1) != 1 ? 1 : shared());
    return child;
}

static void *start_children(void *unused) {
    for (int round = 0; round < 5; round++) {
        pid_t child = fork();
        if (child == 0)
            _exit(shared());
        expect("fork", status_of(child));
        expect("vfork", status_of(by_vfork(0)));
        expect("system", system("exit 7"));
        expect("popen", pclose(popen("exit 7", "r")));
        posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", "exit 7", NULL}, environ);
        expect("posix_spawn", status_of(child));
    }
    return unused;
}

static void *wake_child(void *unused) {
    usleep(100000);
    wrong |= write(pipe_ends[1], "", 1) != 1;
    return unused;
}

int main(int argc, char **argv) {
    pthread_t counter, starter, waker;
    MPI_Init(&argc, &argv);
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(1000);
    pthread_create(&counter, NULL, count, NULL);
    pthread_create(&starter, NULL, start_children, NULL);
    start_children(NULL);
    pthread_join(counter, NULL);
    pthread_join(starter, NULL);

    wrong |= pipe(pipe_ends);
    pthread_create(&waker, NULL, wake_child, NULL);
    expect("a vfork that waits for a thread", status_of(by_vfork(1)));
    pthread_join(waker, NULL);

    shared();
    expect("a step over system", system("exit 7")); /* STEPPED */
    expect("a step over vfork", status_of(by_vfork(0)));
    puts(wrong ? "wrong" : "correct"); /* LAST */
    MPI_Finalize();
    return wrong;
}
