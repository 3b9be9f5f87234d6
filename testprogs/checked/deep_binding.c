/* A library to load with RTLD_DEEPBIND, whose calls then go to glibc's allocator past any preloaded one. */
#include <stdlib.h>

void *resize(void *block, size_t size) { return realloc(block, size); }
