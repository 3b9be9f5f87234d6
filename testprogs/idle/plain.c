/* The program starts no thread, but an allocator or a sanitizer may. */
#include "idle.h"

#include <stdlib.h>

static void prepare(void) {
    static void *volatile block;
    block = malloc(1 << 22);
    free(block);
}
