/* Reads the program's buffers. One may be gone, or on a GPU, where even a look moves its pages. */
#include "checks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_on_own_stack(uintptr_t at, size_t size) {
    static PER_THREAD uintptr_t top;
    pthread_attr_t attributes;
    if (!top && (top = 1) && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *bottom;
        size_t length;
        if (pthread_attr_getstack(&attributes, &bottom, &length) == 0)
            top = (uintptr_t)bottom + length;
        pthread_attr_destroy(&attributes);
    }
    /* A user-level thread has a stack of its own, anywhere. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here < top && top - here < (8u << 20) && at > here && at < top && size <= top - at;
}

static uintptr_t first_break;

static __attribute__((constructor)) void note_break(void) { first_break = (uintptr_t)sbrk(0); }

static int is_below_break(uintptr_t at, size_t size) {
    uintptr_t top = (uintptr_t)sbrk(0);
    return at >= first_break && at < top && size <= top - at;
}

int is_plain_memory(uintptr_t start, size_t size) { return is_on_own_stack(start, size) || is_below_break(start, size); }

static int has_gpu_driver;

static int find_gpu_driver(struct dl_phdr_info *module, size_t size, void *first) {
    /* Not libOpenCL, which only finds drivers: hwloc loads it into ranks on machines with no GPU. */
    static const char *const drivers[] = {"/libcuda.so", "/libhsa-runtime", "/libamdhip", "/libze_loader", "/libnvidia-opencl", "/libamdocl", "/libigdrcl",
                                          "/libMesaOpenCL", "/libRusticlOpenCL", "/libmali"};
    static unsigned long long loads;
    (void)size;
    if (*(int *)first && module->dlpi_adds == loads) /* the loader's lock is held */
        return 1;
    *(int *)first = 0;
    loads = module->dlpi_adds;
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (strstr(module->dlpi_name, drivers[i]))
            STORE(has_gpu_driver, 1);
    return 0;
}

static int holds_span(struct dl_phdr_info *module, size_t size, void *data) {
    const struct span *span = data;
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t offset = span->start - (module->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz && span->size <= segment->p_memsz - offset)
            return 1;
    }
    return 0;
}

/* Beside a GPU's driver, any mapping may be the GPU's but for the program's own variables. */
static int may_be_on_gpu(uintptr_t start, size_t size) {
    if (!LOAD(has_gpu_driver))
        dl_iterate_phdr(find_gpu_driver, &(int){1});
    return LOAD(has_gpu_driver) && !dl_iterate_phdr(holds_span, &(struct span){start, size});
}

size_t read_memory(void *copy, uintptr_t start, size_t size) {
    if (is_plain_memory(start, size))
        return memcpy(copy, (const void *)start, size), size;
    if (may_be_on_gpu(start, size))
        return 0;
    int saved = errno;
    ssize_t n = process_vm_readv(getpid(), &(struct iovec){copy, size}, 1, &(struct iovec){(void *)start, size}, 1, 0);
    errno = saved;
    return n > 0 ? (size_t)n : 0;
}

static size_t (*ask_heap)(uintptr_t start, size_t size);

/* heap.c is of use only if the program's calls of both malloc and free reach it. */
void find_heap_library(void) {
    size_t (*room)(uintptr_t, size_t) = dlsym(RTLD_DEFAULT, "pdbg_heap_room");
    void *(*allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = dlsym(RTLD_DEFAULT, "free");
    dlerror();
    if (!room)
        return;
    void *block = allocate(3);
    int marked = room((uintptr_t)block, 4) == 3;
    release(block);
    if (marked && room((uintptr_t)block, 4) == 4)
        ask_heap = room;
}

/* Reports whether a module is bound to glibc's own free or realloc, as one loaded with RTLD_DEEPBIND is. */
static int frees_past_heap_library(struct dl_phdr_info *module, size_t size, void *data) {
    const uintptr_t *own = data;
    uintptr_t base = module->dlpi_addr, value[DT_JMPREL + 1] = {0};
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            for (const ElfW(Dyn) *d = (const ElfW(Dyn) *)(base + module->dlpi_phdr[i].p_vaddr); d->d_tag != DT_NULL; d++)
                if (d->d_tag > 0 && d->d_tag <= DT_JMPREL)
                    value[d->d_tag] = d->d_un.d_ptr;
    const struct span tables[] = {{value[DT_RELA], value[DT_RELASZ]}, {value[DT_JMPREL], value[DT_PLTRELSZ]}};
    for (const struct span *t = tables; t < tables + 2; t++) {
        /* The loader relocates the table's address, unless that is read-only. */
        const ElfW(Rela) *rows = (const ElfW(Rela) *)(t->start < base ? t->start + base : t->start);
        for (size_t i = 0; i < t->size / sizeof *rows; i++) {
            const uintptr_t *slot = (const uintptr_t *)(base + rows[i].r_offset);
            if (ELF64_R_SYM(rows[i].r_info) && (uintptr_t)slot % sizeof *slot == 0 && (*slot == own[0] || *slot == own[1]))
                return 1;
        }
    }
    return 0;
}

/* A block that was freed past heap.c leaves its end behind, in whatever comes to lie there. */
static int are_ends_true(void) {
    uintptr_t own[] = {(uintptr_t)dlsym(RTLD_DEFAULT, "__libc_free"), (uintptr_t)dlsym(RTLD_DEFAULT, "__libc_realloc")};
    if (own[0] && own[1] && !dl_iterate_phdr(frees_past_heap_library, own))
        return 1;
    STORE(ask_heap, NULL);
    return 0;
}

size_t heap_room(uintptr_t start, size_t size) {
    size_t (*ask)(uintptr_t, size_t) = LOAD(ask_heap), room = ask ? ask(start, size) : size;
    return room < size && ONCE(int, are_ends_true()) ? room : size;
}
