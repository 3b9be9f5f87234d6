/* Holds a rank at the end of MPI_Init until pdbg has taken control of it.
 *
 * PDBG_HOLD names a file that pdbg keeps changing. The rank goes on when the
 * file is gone, or has stopped changing because pdbg is. */
#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_MS = 20, PATIENCE_MS = 3000 };

/* pdbg knows a rank that is held by this function's name. */
__attribute__((noinline)) void pdbg_hold(void) {
    const char *path = getenv("PDBG_HOLD");
    int saved = errno;
    uint64_t last = 0;
    for (int idle = 0; path && idle < PATIENCE_MS; idle += PAUSE_MS) {
        uint64_t beat = last;
        int file = open(path, O_RDONLY | O_CLOEXEC); /* anew, as NFS checks its cache only then */
        if (file < 0)
            break;
        if (read(file, &beat, sizeof beat) == sizeof beat && beat != last)
            last = beat, idle = 0;
        close(file);
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000}, NULL);
    }
    errno = saved;
}
