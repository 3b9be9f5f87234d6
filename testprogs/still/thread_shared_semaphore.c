/* Still: a thread sleeps with no time limit, on a semaphore that another process posts. */
#include "still.h"

#include <semaphore.h>
#include <sys/mman.h>

static void *helper(void *unused) {
    sem_t *posted = mmap(NULL, sizeof *posted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(posted, 1, 0);
    if (fork() == 0) {
        usleep(micros);
        _exit(sem_post(posted));
    }
    sem_wait(posted);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
