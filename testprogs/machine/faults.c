/* Crashes that the stack, the address or the signal's code explains. Flags: -fopenmp -lm */
#include "gate.h"
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static volatile long sink;

static __attribute__((noinline)) void use_stack(size_t bytes) {
    volatile char work[bytes];
    for (size_t i = 0; i < bytes; i += 512)
        work[i] = 1; /* large array */
    sink = work[0];
}

static __attribute__((noinline)) long descend(long depth) {
    volatile long here[8] = {depth};
    if (healthy && depth == 1000)
        return 0;
    return descend(depth + 1) + here[0];
}

ON_RANK_1(large_array) { use_stack(12 << 20); }

ON_RANK_1(recursion) { sink = descend(0); }

ON_RANK_1(openmp_array) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        use_stack(1 << 20);
}

ON_RANK_1(openmp_recursion) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        sink = descend(0);
}

/* A bad pointer is no overflow, on a worker or on a stack that is nearly full. */
static int *volatile nowhere;

ON_RANK_1(openmp_null) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1 && !healthy)
        nowhere[2] = 1;
}

ON_RANK_1(null_after_deep_stack) {
    use_stack((8 << 20) - (200 << 10));
    if (!healthy)
        nowhere[2] = 1; /* null */
}

static char *map(size_t bytes, int protection, int fd) {
    char *at = mmap(NULL, bytes, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (at == MAP_FAILED)
        abort();
    return at;
}

static volatile char *map_table(int *fd) {
    *fd = open("table.bin", O_RDWR | O_CREAT, 0600);
    if (ftruncate(*fd, 1 << 16) != 0)
        abort();
    return map(2 << 16, PROT_READ | PROT_WRITE, *fd);
}

ON_RANK_1(past_mapping) {
    int fd;
    volatile char *table = map_table(&fd);
    munmap((char *)table + (1 << 16), 1 << 16);
    sink = table[healthy ? 24 : (1 << 16) + 24]; /* past the table */
}

ON_RANK_1(truncated_file) {
    int fd;
    volatile char *table = map_table(&fd);
    if (!healthy && ftruncate(fd, 100) != 0)
        abort();
    sink = table[8192]; /* cut short */
}

ON_RANK_1(constant) {
    static char variable[] = "name";
    char *volatile name = healthy ? variable : (char *)"name";
    name[0] = 'N'; /* constant */
}

ON_RANK_1(wild_pointer) {
    if (!healthy)
        *(volatile int *)0x123456789000 = 1; /* wild */
}

/* The kernel gives the address 0 for this, which must not pass for a null pointer. */
ON_RANK_1(no_address) {
    if (!healthy)
        *(volatile int *)0x3ff0000000000000 = 1; /* no address */
}

/* What MPI_COMM_WORLD is in MPICH's mpi.h. */
ON_RANK_1(foreign_handle) {
    int n;
    MPI_Comm_size(healthy ? WORLD : (MPI_Comm)0x44000000L, &n); /* foreign */
}

static volatile double zero, large = 1e300, result;

static void trap(void) {
    feclearexcept(FE_ALL_EXCEPT);
    if (!healthy)
        feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
}

ON_RANK_1(integer_division) { sink = size / (sink + healthy); /* integer */ }

ON_RANK_1(float_division) {
    trap();
    result = large / zero; /* by zero */
}

ON_RANK_1(float_overflow) {
    trap();
    result = large * large; /* too large */
}

/* The flag of the first exception stays, and the kernel names that one. */
ON_RANK_1(float_after_another) {
    result = zero / zero;
    if (!healthy)
        feenableexcept(FE_INVALID | FE_OVERFLOW);
    result = large * large;
}

CASES(CASE(large_array), CASE(recursion), CASE(openmp_array), CASE(openmp_recursion), CASE(openmp_null), CASE(null_after_deep_stack),
      CASE(past_mapping), CASE(truncated_file), CASE(constant), CASE(wild_pointer), CASE(no_address), CASE(foreign_handle),
      CASE(integer_division), CASE(float_division), CASE(float_overflow), CASE(float_after_another))
