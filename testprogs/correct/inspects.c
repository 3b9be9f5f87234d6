/* Looks for a tracer on every thread of its own, or with -DDEBUGGER has gdb print their stacks. */
#include "correct.h"

int main(void) {
    char command[256];
    start(MPI_THREAD_SINGLE);
    ready();
    await_go();
#ifdef DEBUGGER
    snprintf(command, sizeof command, "gdb -nx -batch -readnever -ex 'thread apply all bt' -p %d 2>&1 | grep -qi 'cannot attach'", (int)getpid());
#else
    snprintf(command, sizeof command, "grep -q 'TracerPid:.[1-9]' /proc/%d/task/*/status", (int)getpid());
#endif
    say(system(command) == 0 ? "a thread is traced" : "no thread is traced");
    return finish();
}
