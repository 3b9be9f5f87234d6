/* A stand-in for a GPU's run-time, to be loaded as libcuda.so.1. Like the real one,
 * it has a thread that waits in poll and runs a host function when a kernel ends. */
#include <poll.h>
#include <pthread.h>
#include <stddef.h>

static void (*host_function)(void);
static int kernel_millis;

static void *handle_events(void *unused) {
    poll(NULL, 0, kernel_millis);
    host_function();
    return unused;
}

pthread_t launch_host_function(void (*function)(void), int after_millis) {
    pthread_t thread;
    host_function = function;
    kernel_millis = after_millis;
    pthread_create(&thread, NULL, handle_events, NULL);
    return thread;
}
