/* Passes the program's calls through the layers that the loader has put after this
 * library: profilers and the like, which define MPI_X and call PMPI_X. */
#include "trace.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

extern struct entry __start_pdbg_entries[] HIDDEN, __stop_pdbg_entries[] HIDDEN;
extern const char __start_pdbg_pass_on[] HIDDEN, __stop_pdbg_pass_on[] HIDDEN;

PER_THREAD struct passing passing;
const char *bypassing_layer;

/* Reports whether a module imports or exports a symbol. */
static int has_symbol(const struct link_map *module, const char *name) {
    uintptr_t names = 0, size = 0;
    for (const ElfW(Dyn) *d = module->l_ld; d->d_tag != DT_NULL; d++) {
        if (d->d_tag == DT_STRTAB) /* the loader relocates it, unless it is read-only */
            names = d->d_un.d_ptr < module->l_addr ? module->l_addr + d->d_un.d_ptr : d->d_un.d_ptr;
        if (d->d_tag == DT_STRSZ)
            size = d->d_un.d_val;
    }
    return memmem((const void *)names, size, name, strlen(name) + 1) != NULL;
}

/* A layer that looks for the next function with dlsym finds MPI's own, past the wrapper. */
static void check_for_bypass(const struct entry *entry) {
    Dl_info info;
    struct link_map *module;
    if (dladdr1(entry->layer, &info, (void **)&module, RTLD_DL_LINKMAP) && has_symbol(module, "dlsym") && !has_symbol(module, entry->name)) {
        bypassing_layer = info.dli_fname;
        pdbg_trace.miscounted = 1;
    }
}

/* Python loads a module's libraries where only that module sees them. */
static void *next_definition(const char *name, void *callers_module) {
    void *found = dlsym(RTLD_NEXT, name);
    return found || !callers_module ? found : dlsym(callers_module, name);
}

/* Threads that get here together all write the same. */
void find_layers(const void *caller) {
    static int found;
    if (LOAD(found))
        return;
    (void)REAL(Comm_rank); /* which finds MPI's library */
    void *callers_module = module_around(caller);
    for (struct entry *entry = __start_pdbg_entries; entry < __stop_pdbg_entries; entry++) {
        void *next = next_definition(entry->name + strlen("P"), callers_module);
        /* A layer with one function under both names is what the wrapper calls anyway. */
        if (!next || is_within(libraries[0], next) || is_within(libraries[1], next) || next == next_definition(entry->name, callers_module)) {
            STORE(entry->target, entry->wrapper);
            continue;
        }
        entry->layer = next;
        entry->layer_code = code_around(next);
        check_for_bypass(entry);
    }
    dlerror(); /* or the program's next call would report a symbol that is missing here */
    STORE(found, 1);
}

/* A layer that ends in a tail call returns straight to pass_on. */
const void *caller_of_layer(const void *from) {
    struct span code = {(uintptr_t)__start_pdbg_pass_on, (uintptr_t)(__stop_pdbg_pass_on - __start_pdbg_pass_on)};
    return is_within(passing.layer_code, from) || is_within(code, from) ? passing.caller : from;
}

__attribute__((section("pdbg_pass_on"))) int pass_on(const struct entry *entry, const void *caller, void *const *a) {
    find_layers(caller);
    struct passing outer = passing;
    passing = (struct passing){fortran_site ? fortran_site : outer.caller ? caller_of_layer(caller) : caller, entry->layer_code};
    if (entry->layer)
        fortran_site = NULL;
    int (*function)(ANY_PARAMETERS) = entry->layer ? entry->layer : entry->wrapper;
    int result = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
    passing = outer;
    return result;
}
