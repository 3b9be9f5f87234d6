/* Runs one of the programs here that was built as a library: host LIBRARY SECONDS. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*still_main)(int, char **) = library ? dlsym(library, "still_main") : NULL;
    if (!still_main) {
        fprintf(stderr, "host: %s\n", argc > 1 ? dlerror() : "name a library");
        return 2;
    }
    return still_main(argc - 1, argv + 1);
}
