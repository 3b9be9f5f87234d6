/* Variables that an optimiser keeps in registers, in pieces, as formulas or only in the caller,
 * for the tests on core files. It needs no MPI. */
#define APART __attribute__((noinline))

struct pair {
    long kept, dropped;
};

volatile double sink;

APART void stop_here(void) { __asm__ volatile("" ::: "memory"); }

static inline long through_pointer(const struct pair *p) {
    stop_here();
    return p->kept;
}

/* Its arguments are gone once it has made its call. */
APART long innermost(int passed, long twice, double scale, long unused) {
    struct pair pair = {twice + 1, unused * unused};
    double half = passed / 2.0;
    int shifted = (passed << 3) - 7;
    (void)half, (void)shifted;
    sink = scale + passed;
    return through_pointer(&pair) + 1;
}

/* It leaves no frame, and so what main has passed is not what innermost was given. */
APART long jumps(int passed) { return innermost(passed + 100, 8, 1.5, 2); }

APART long middle(int passed, long n) {
    long result = innermost(passed, 2 * n, 0.75, (long)sink);
    return result + jumps(3);
}

int main(int argc, char **argv) {
    (void)argv;
    long result = middle(17, argc + 20);
    return (int)result + argc;
}
