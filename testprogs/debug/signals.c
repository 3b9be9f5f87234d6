/* Until there is a file called `stop`, counts the signals number 40 that it gets,
 * which queue. Checks that its signal mask is its own. Compile it with -O0. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t signals;
static long rounds;

static void count(int number) { signals += number == 40; }

/* Blocks more signals. The system call is the first instruction of its line. */
static unsigned long block(unsigned long more) {
    unsigned long before = 0; /* BLOCK */
#ifdef __x86_64__
    register long how __asm__("rdi") = SIG_BLOCK, size __asm__("r10") = sizeof more, call __asm__("rax") = SYS_rt_sigprocmask;
    register unsigned long *set __asm__("rsi") = &more, *old __asm__("rdx") = &before;
    __asm__ volatile("syscall" : "+r"(call) : "r"(how), "r"(set), "r"(old), "r"(size) : "rcx", "r11", "memory");
#else
    register long how __asm__("x0") = SIG_BLOCK, size __asm__("x3") = sizeof more, call __asm__("x8") = SYS_rt_sigprocmask;
    register unsigned long *set __asm__("x1") = &more, *old __asm__("x2") = &before;
    __asm__ volatile("svc 0" : "+r"(how) : "r"(set), "r"(old), "r"(size), "r"(call) : "memory");
#endif
    return before;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    signal(40, count);
    block(1UL << (SIGUSR2 - 1));
    unsigned long mask = block(0), wrong = 0;
    printf("ready as %d\n", (int)getpid());
    fflush(stdout);
    do {
        rounds++; /* ROUND */
        wrong |= block(0) ^ mask;
    } while (access("stop", F_OK) != 0);
    printf("%d signals, mask %s\n", signals, wrong ? "changed" : "correct");
    MPI_Finalize();
    return 0;
}
