/* Finds the MPI library's own functions and variables. */
#include "trace.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

struct span libraries[2];

/* Widens a span that holds one address to the code around that. */
static int widen(struct dl_phdr_info *module, size_t size, void *data) {
    struct span *span = data;
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && span->start - start < segment->p_memsz) {
            *span = (struct span){start, segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

struct span code_around(void *function) {
    struct span span = {(uintptr_t)function, 0};
    dl_iterate_phdr(widen, &span);
    return span;
}

void *module_around(const void *address) {
    Dl_info module;
    return address && dladdr(address, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *open_mpi_library(void) {
    void *library = dlopen(LIBMPI, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        fprintf(stderr, "pdbg: the tracing library was built for %s, which this program does not use; "
                        "pass the program's own mpicc with --mpicc\n", LIBMPI);
        _exit(125);
    }
    libraries[0] = code_around(dlsym(library, "PMPI_Send"));
    libraries[1] = code_around((void *)widen);
    if (pdbg_trace.phase == BEFORE_INIT) { /* the call is likely to end the rank before pdbg has found it */
        start_watch_thread();
        await_watcher(1);
    }
    return library;
}

/* Python loads MPI out of the sight of a search from here, and its Fortran
 * bindings where only their caller sees them. */
static void *find(void *first, const char *name, const void *caller) {
    void *library = ONCE(void *, open_mpi_library()), *found = dlsym(first, name);
    if (!found)
        found = dlsym(library, name);
    if (!found && (library = module_around(caller)))
        found = dlsym(library, name);
    if (!found) {
        fprintf(stderr, "pdbg: the MPI library has no %s; pass the program's own mpicc with --mpicc\n", name);
        _exit(125);
    }
    return found;
}

void *find_function(const char *name, const void *caller) { return find(RTLD_NEXT, name, caller); }

void *find_variable(const char *name) { return find(RTLD_DEFAULT, name, NULL); }
