/* Until there is a file called `stop`, passes a line that is one byte of x86-64
 * code, and checks that it is run just once each time. Compile it with -O0. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

extern const char after_push[];

int main(int argc, char **argv) {
    char *first, *now;
    MPI_Init(&argc, &argv);
    printf("ready %p\n", (const void *)after_push);
    fflush(stdout);
    __asm__ volatile("mov %%rsp, %0" : "=r"(first));
    do {
        __asm__ volatile("push %rax\nafter_push:"); /* PUSH */
        __asm__ volatile("pop %rax");               /* POP */
    } while (access("stop", F_OK) != 0);
    __asm__ volatile("mov %%rsp, %0" : "=r"(now));
    if (now != first) {
        fprintf(stderr, "the stack has grown by %td bytes\n", first - now);
        _exit(1);
    }
    MPI_Finalize();
    puts("correct");
    return 0;
}
