/* Still: a thread waits on a condition that nobody signals, with a time limit. */
#include "still.h"

static void *helper(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&never, &mutex, &end);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
