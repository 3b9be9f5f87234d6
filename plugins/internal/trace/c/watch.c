/* Gives `pdbg run` a thread to trace, so that it need trace none of the program's. The kernel
 * holds that thread as the rank dies, and pdbg then reads the trace. MPI's own threads would
 * not do: they end in MPI_Finalize, and some libraries have none. */
#include "trace.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long pdbg has to find a rank that is starting, and one that is ending. Checks whose results
 * are not read fail the job, so they allow for an agent that is slow to start on another node. */
enum { START_MS = 1000, END_MS = 3000, CHECKED_END_MS = 15000 };

static pthread_t thread;
static pid_t process, thread_id;
static sem_t dismissed;
static int64_t began_ms;

static void *stand_by(void *unused) {
    prctl(PR_SET_NAME, "pdbg-watch");
    STORE(thread_id, (pid_t)syscall(SYS_gettid));
    while (sem_wait(&dismissed) != 0)
        continue;
    return unused;
}

static void dismiss(void) {
    if (__atomic_exchange_n(&process, 0, __ATOMIC_ACQ_REL) != getpid())
        return; /* it has gone already, or this is a child */
    sem_post(&dismissed);
    pthread_join(thread, NULL);
}

/* A process lives for as long as any of its threads. */
static void follow_starter(void *unused) {
    (void)unused;
    dismiss();
}

void start_watch_thread(void) {
    static pthread_key_t starter;
    sigset_t all, before;
    int saved = errno;
    if (began_ms || !getenv("PDBG_WATCHED"))
        return;
    began_ms = clock_ms();
    sigfillset(&all); /* signals go on to the threads that they would go to */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (sem_init(&dismissed, 0, 0) == 0 && pthread_create(&thread, NULL, stand_by, NULL) == 0)
        process = getpid();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pthread_key_create(&starter, follow_starter) == 0)
        pthread_setspecific(starter, &starter);
    /* LeakSanitizer traces every thread in a handler of its own, which comes after this one. */
    if (dlsym(RTLD_DEFAULT, "__lsan_do_leak_check"))
        atexit(dismiss);
    errno = saved;
}

static int is_untraced(void) {
    char path[64], status[1024] = "";
    pid_t id = __atomic_load_n(&thread_id, __ATOMIC_ACQUIRE);
    if (!id)
        return 1;
    snprintf(path, sizeof path, "/proc/self/task/%d/status", (int)id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    int untraced = read(file, status, sizeof status - 1) > 0 && strstr(status, "\nTracerPid:\t0\n");
    close(file);
    return untraced;
}

/* Only a rank in its first seconds ever waits here. */
void await_watcher(int ending) {
    int saved = errno, patience_ms = !ending ? START_MS : checking ? CHECKED_END_MS : END_MS;
    while (process && clock_ms() < began_ms + patience_ms && is_untraced())
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    errno = saved;
}
