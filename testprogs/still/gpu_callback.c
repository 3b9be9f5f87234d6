/* Still: a host callback sends when a kernel has ended. The GPU is the stand-in device.c. */
#include "still.h"

#include <dlfcn.h>

static void scenario(void) {
    if (rank != 0) {
        circle();
        return;
    }
    void *device = dlopen("libcuda.so.1", RTLD_NOW);
    check(device != NULL);
    pthread_t (*launch)(void (*)(void), int) = dlsym(device, "launch_host_function");
    pthread_t thread = launch(release, micros / 1000);
    circle();
    pthread_join(thread, NULL);
}
