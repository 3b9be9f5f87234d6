/* A library of its own, preloaded only for the checks, which knows where each of malloc's
 * blocks ends. glibc still does the allocating. With any other allocator it only passes calls on.
 *
 * It keeps a mark, of one byte, for each 16 of the address space. That of the last 16 bytes of
 * a block says how many of them belong to it, and all the others are 0. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GRAIN = 16, REGION_BITS = 30, ADDRESS_BITS = 48, MARKS = (1 << REGION_BITS) / GRAIN };

/* Pages of marks take memory only once a block has ended in their range. */
static uint8_t *regions[1 << (ADDRESS_BITS - REGION_BITS)];

static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    size_t (*malloc_usable_size)(void *);
    void (*free)(void *);
} next;
static int ready, marking;

/* Returns 0 to the dlsym that it calls, which can do without the memory that it asks for. */
static __attribute__((noinline)) int set_up(void) {
    static __thread __attribute__((tls_model("initial-exec"))) volatile int busy;
    if (busy)
        return 0;
    busy = 1;
#define FIND(name) (next.name = dlsym(RTLD_NEXT, #name))
    FIND(free), FIND(malloc), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc), FIND(posix_memalign), FIND(malloc_usable_size);
    /* Other allocators define glibc's private names too, so it is known by its module. */
    Dl_info allocator, libc;
    marking = dladdr((void *)next.malloc, &allocator) && dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc) && allocator.dli_fbase == libc.dli_fbase;
    __atomic_store_n(&ready, 1, __ATOMIC_RELEASE);
    return 1;
}

static inline int is_ready(void) { return __builtin_expect(__atomic_load_n(&ready, __ATOMIC_ACQUIRE), 1) || set_up(); }

static __attribute__((constructor)) void set_up_before_any_thread(void) { is_ready(); }

static inline uint8_t *mark_of(uintptr_t address) {
    uint8_t *marks = address >> ADDRESS_BITS ? NULL : __atomic_load_n(&regions[address >> REGION_BITS], __ATOMIC_ACQUIRE);
    return marks ? marks + address / GRAIN % MARKS : NULL;
}

/* These are bare system calls, since MPI's libraries hook mmap, and their hooks allocate. */
static __attribute__((noinline)) uint8_t *add_region(uintptr_t address) {
    int saved = errno;
    long made = address >> ADDRESS_BITS ? -1 : syscall(SYS_mmap, 0L, (long)MARKS, (long)(PROT_READ | PROT_WRITE), (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    if (made != -1) {
        uint8_t *none = NULL;
        syscall(SYS_madvise, made, (long)MARKS, (long)MADV_NOHUGEPAGE);
        syscall(SYS_madvise, made, (long)MARKS, (long)MADV_DONTDUMP);
        if (!__atomic_compare_exchange_n(&regions[address >> REGION_BITS], &none, (uint8_t *)made, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            syscall(SYS_munmap, made, (long)MARKS);
    }
    errno = saved;
    return mark_of(address);
}

/* The tail of a block is where its mark is looked for: the last of its usable bytes, and how far before that. */
struct tail {
    uintptr_t last, reach;
};

/* The word before a block has the size of its chunk. malloc_usable_size would go on to the next
 * chunk, and crash on a damaged heap where free tells what is wrong. */
static inline struct tail tail_of(const void *block) {
    enum { FLAGS = 7, MAPPED = 2, LARGEST_PAGE = 1 << 16 };
    size_t header = *(const size_t *)((uintptr_t)block - sizeof header), usable = (header & ~(size_t)FLAGS) - (header & MAPPED ? 2 : 1) * sizeof header;
    size_t reach = header & MAPPED ? LARGEST_PAGE : 4 * GRAIN;
    return (struct tail){(uintptr_t)block + usable - 1, reach < usable ? reach : usable};
}

static inline void *marked(void *block, size_t size) {
    if (block && size && marking) {
        uintptr_t last = (uintptr_t)block + size - 1;
        struct tail tail = tail_of(block);
        uint8_t *mark = mark_of(last);
        if (tail.last - last < tail.reach && (mark || (mark = add_region(last))))
            *mark = (uint8_t)(last % GRAIN + 1);
    }
    return block;
}

static inline void *unmarked(void *block) {
    if (block && marking) {
        struct tail tail = tail_of(block);
        for (uintptr_t grain = tail.last / GRAIN + 1; grain-- > (tail.last - tail.reach + 1) / GRAIN;) {
            uint8_t *mark = mark_of(grain * GRAIN);
            if (mark && *mark) {
                *mark = 0;
                break;
            }
        }
    }
    return block;
}

void *malloc(size_t size) { return is_ready() ? marked(next.malloc(size), size) : NULL; }
void *calloc(size_t count, size_t size) { return is_ready() ? marked(next.calloc(count, size), count * size) : NULL; }
void *realloc(void *block, size_t size) { return is_ready() ? marked(next.realloc(unmarked(block), size), size) : NULL; }
void *memalign(size_t unit, size_t size) { return is_ready() ? marked(next.memalign(unit, size), size) : NULL; }
void *aligned_alloc(size_t unit, size_t size) { return is_ready() ? marked(next.aligned_alloc(unit, size), size) : NULL; }

int posix_memalign(void **block, size_t unit, size_t size) {
    int result = is_ready() ? next.posix_memalign(block, unit, size) : ENOMEM;
    if (result == 0)
        marked(*block, size);
    return result;
}

/* Whoever asks may use all of it. */
size_t malloc_usable_size(void *block) { return is_ready() ? next.malloc_usable_size(unmarked(block)) : 0; }

void free(void *block) {
    if (block && is_ready())
        next.free(unmarked(block));
}

/* Returns how many of size bytes lie before the end of a block: all, if no block ends among them.
 * It does not touch them. */
size_t pdbg_heap_room(uintptr_t start, size_t size) {
    static const uint8_t zeros[512];
    uintptr_t at = start - start % GRAIN, end = start + size;
    while (at < end) {
        const uint8_t *mark = mark_of(at);
        size_t n = MARKS - at / GRAIN % MARKS, wanted = (end - at + GRAIN - 1) / GRAIN;
        if (at >> ADDRESS_BITS)
            break;
        if (mark && n > sizeof zeros)
            n = sizeof zeros;
        if (n > wanted)
            n = wanted;
        if (mark && memcmp(mark, zeros, n) != 0)
            for (size_t i = 0; i < n; i++)
                if (mark[i]) {
                    uintptr_t block_end = at + i * GRAIN + mark[i];
                    return block_end >= end ? size : block_end > start ? block_end - start : 0;
                }
        at += n * GRAIN;
    }
    return size;
}
