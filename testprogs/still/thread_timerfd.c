/* Still: a thread waits in epoll for a timer's file, much as MPI's own threads do. */
#include "still.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

static void *helper(void *unused) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = span()}, NULL);
    epoll_ctl(poller, EPOLL_CTL_ADD, timer, &event);
    while (epoll_wait(poller, &event, 1, -1) != 1)
        continue;
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
