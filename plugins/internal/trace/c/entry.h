/* Defines the two names of a wrapped function.
 *
 * PMPI_X is the wrapper. MPI_X is a jump: to the wrapper or, if a library on the
 * profiling interface defines MPI_X too, to that. That library's own calls of
 * PMPI_ functions then reach the wrappers, so both see the program's calls. */
#pragma once

/* Every argument of MPI's is a number or a pointer. To pass on more than there
 * are does no harm, since the caller clears them away. */
#define ANY_PARAMETERS                                                                                                 \
    void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, void *k, void *l, void *m
#define ANY_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

/* The linker puts these side by side, so they must need no padding between them. */
struct entry {
    void *target; /* of the jump */
    void *wrapper;
    const char *name; /* the wrapper's */
    void *layer;      /* the other library's function, or NULL */
    struct span layer_code;
} __attribute__((aligned(64)));

/* Calls the layer's function, or else the wrapper. The jumps lead here until the
 * first call, and afterwards only where there is a layer. */
int pass_on(const struct entry *entry, const void *caller, void *const *arguments);

#if defined(__x86_64__)
#define JUMP_THROUGH(pointer) "endbr64\njmp *" pointer "(%rip)\n"
#elif defined(__aarch64__) /* hint 34 is "bti c" */
#define JUMP_THROUGH(pointer) "hint 34\nadrp x16, " pointer "\nldr x16, [x16, :lo12:" pointer "]\nbr x16\n"
#else
#error "the tracing library is for x86-64 and arm64"
#endif

#define DEFINE_JUMP(symbol, pointer)                                                                                   \
    __asm__(".pushsection .text\n.p2align 4\n.globl " symbol "\n.type " symbol ", %function\n" symbol ":\n"            \
            ".cfi_startproc\n" JUMP_THROUGH(pointer) ".cfi_endproc\n.size " symbol ", .-" symbol "\n.popsection");

#define ENTRY(function, its_wrapper)                                                                                   \
    static int enter_MPI_##function(ANY_PARAMETERS);                                                                   \
    __attribute__((used, visibility("hidden"), section("pdbg_entries"))) struct entry entry_##function = {             \
        .target = (void *)enter_MPI_##function, .wrapper = (void *)its_wrapper, .name = "PMPI_" #function};            \
    static int enter_MPI_##function(ANY_PARAMETERS) {                                                                  \
        return pass_on(&entry_##function, __builtin_return_address(0), (void *[]){ANY_ARGUMENTS});                     \
    }                                                                                                                  \
    DEFINE_JUMP("MPI_" #function, "entry_" #function)

#define WRAP(name, ...)                                                                                                \
    EXPORT int PMPI_##name(__VA_ARGS__);                                                                               \
    ENTRY(name, PMPI_##name)                                                                                           \
    int PMPI_##name(__VA_ARGS__)

/* Is for a function in which the libraries disagree on what is const. */
#define WRAP_LOOSELY(name, ...)                                                                                        \
    EXPORT int wrap_##name(__VA_ARGS__) __asm__("PMPI_" #name);                                                        \
    ENTRY(name, wrap_##name)                                                                                           \
    int wrap_##name(__VA_ARGS__)
