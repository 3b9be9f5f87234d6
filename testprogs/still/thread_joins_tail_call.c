/* Still: a thread joins another, which at -O2 shows no frame of the program. */
#include "still.h"

static void *read_line(void *pipe) {
    static char line[8];
    return fgets(line, sizeof line, pipe);
}

static void *helper(void *unused) {
    pthread_t reader;
    pthread_create(&reader, NULL, read_line, slow_pipe());
    pthread_join(reader, NULL);
    release();
    return unused;
}

static void scenario(void) { circle_with_thread(helper); }
