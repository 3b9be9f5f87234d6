/* Correct programs, for a test to give a bad network or a bad node. */
#include "gate.h"
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Every rank needs a connection to every other. */
static void exchange(void) {
    static double out[1000 * 64], in[1000 * 64];
    for (int step = 0; step < 20; step++) {
        MPI_Bcast(out, 1000, MPI_DOUBLE, 0, WORLD);
        MPI_Alltoall(out, 1000, MPI_DOUBLE, in, 1000, MPI_DOUBLE, WORLD);
    }
}

/* No rank needs another until there is a file called `stop`. */
static void compute(void) {
    announce();
    while (access("stop", F_OK) != 0)
        usleep(1000);
    MPI_Barrier(WORLD);
}

/* The ranks of a node that lacks its input wait for it. */
static void read_input(void) {
    announce();
    while (access(getenv("INPUT"), F_OK) != 0)
        usleep(10000); /* no input */
    MPI_Barrier(WORLD);
}

/* Starts a write that the kernel cannot finish, with the file locked, until this process is killed. */
static void hold_file(int fd) {
    int faults = syscall(SYS_userfaultfd, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register range = {.range = {(unsigned long)page, 4096}, .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0)
        printf("no userfaultfd\n");
    printf("holder is pid %d\n", getpid());
    fflush(stdout);
    _exit(write(fd, page, 4096) < 0);
}

/* Rank 1 writes a file that another process has locked in the kernel, as a file server that hangs would. */
static void write_output(void) {
    if (rank == 1) {
        int fd = open("output.dat", O_WRONLY | O_CREAT, 0600);
        if (!healthy && fork() == 0)
            hold_file(fd);
        while (access("stop", F_OK) != 0)
            if (pwrite(fd, "x", 1, 0) != 1 || usleep(1000) != 0) /* stuck write */
                abort();
    }
    compute();
}

CASES(CASE(exchange), CASE(compute), CASE(read_input), CASE(write_output))
