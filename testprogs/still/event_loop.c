/* Still: the program has a thread that is nothing but a loop of libevent, which
 * Open MPI uses too.
 *
 * Flags: -levent_core
 */
#include "still.h"

#include <event2/event.h>

static void fire(evutil_socket_t file, short what, void *unused) {
    (void)file, (void)what, (void)unused;
    release();
}

static void scenario(void) {
    pthread_t loop = 0;
    if (rank == 0) {
        struct event_base *base = event_base_new();
        event_base_once(base, -1, EV_TIMEOUT, fire, NULL, &(struct timeval){micros / 1000000, micros % 1000000});
        pthread_create(&loop, NULL, (void *(*)(void *))(void (*)(void))event_base_dispatch, base);
    }
    circle();
    if (rank == 0)
        pthread_join(loop, NULL);
}
