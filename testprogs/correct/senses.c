/* Does something, named by its argument, that would go otherwise under a tracer. It prints what it sees. */
#include "correct.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static char data[1 << 18];

static void report(const char *what, long number) {
    char text[128];
    snprintf(text, sizeof text, "%s %ld", what, number);
    say(text);
}

static int is_traced(const char *path) {
    char status[4096] = "";
    FILE *file = fopen(path, "r");
    int traced = file && fread(status, 1, sizeof status - 1, file) > 0 && !strstr(status, "TracerPid:\t0\n");
    if (file)
        fclose(file);
    return traced;
}

static void *look_for_tracer(void *unused) {
    report("traced", is_traced("/proc/self/status") + is_traced("/proc/thread-self/status"));
    return unused;
}

static void tracer(void) {
    pthread_t thread;
    look_for_tracer(NULL);
    pthread_create(&thread, NULL, look_for_tracer, NULL);
    pthread_join(thread, NULL);
}

/* As a crash reporter does, a child attaches to the rank. */
static void attach(void) {
    int status;
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_SEIZE, parent, NULL, NULL) != 0);
    waitpid(child, &status, 0);
    report("refused", WEXITSTATUS(status));
}

/* Waits in epoll_wait and writes to a slow pipe, while children exit after sending a signal, unless that is 0. */
static void ignore(int number) {
    int ends[2], failed = 0, cut = 0, events = epoll_create1(0);
    struct epoll_event event;
    if (pipe(ends) != 0)
        exit(2);
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], data, 65536) > 0)
            usleep(3000);
        _exit(0);
    }
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (child == 0) {
            usleep(i * 30);
            _exit(kill(getppid(), number));
        }
        if (i % 2)
            failed += epoll_wait(events, &event, 1, 10) < 0;
        else
            cut += write(ends[1], data, sizeof data) != sizeof data;
        waitpid(child, NULL, 0);
    }
    close(ends[1]);
    report("failed", failed);
    report("cut", cut);
}

static void children(void) { ignore(0); }

static void resize(void) { ignore(SIGWINCH); }

/* The C library has every thread take part in this, by a signal. */
static void credentials(void) {
    int failed = 0;
    for (int i = 0; i < 2000; i++)
        failed += seteuid(geteuid()) != 0;
    report("failed", failed);
}

static void suspend(void) {
    if (fork() == 0) {
        kill(getppid(), SIGSTOP);
        usleep(200000);
        _exit(kill(getppid(), SIGCONT));
    }
    report("waited for a child", wait(NULL) > 0);
}

static volatile char *page;
static volatile sig_atomic_t writes_seen;

static void unprotect(int number) {
    writes_seen += number == SIGSEGV;
    mprotect((void *)page, 1, PROT_READ | PROT_WRITE);
}

/* As a garbage collector does, it learns of writes by their faults. */
static void faults(void) {
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unprotect);
    for (int i = 0; i < 5000; i++) {
        mprotect((void *)page, 1, PROT_NONE);
        *page = 1;
    }
    report("writes seen", writes_seen);
}

/* The rank becomes another program after MPI_Finalize. Its status says whether it is traced. */
static void replace(void) {
    MPI_Finalize();
    execlp("sh", "sh", "-c", "grep -q 'TracerPid:.0$' /proc/self/status", (char *)NULL);
}

static void *last_words(void *unused) {
    usleep(100000);
    say("the last thread ends");
    return unused;
}

/* The process lives on after its main thread. */
static void outlive(void) {
    pthread_t thread;
    MPI_Finalize();
    pthread_create(&thread, NULL, last_words, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"tracer", tracer},   {"attach", attach}, {"children", children}, {"resize", resize},  {"credentials", credentials},
                 {"suspend", suspend}, {"faults", faults}, {"replace", replace},   {"outlive", outlive}};
    start(MPI_THREAD_FUNNELED);
    ready();
    await_go();
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (!strcmp(argv[word], cases[i].name))
                cases[i].run();
    return finish();
}
