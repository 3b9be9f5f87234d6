/* The process that a debugger sees as the MPIR starter. It holds the symbols of
 * the MPIR Process Acquisition Interface and nothing else: pdbg, which it runs
 * as its child with the arguments given, finds out what goes in them.
 *
 * On descriptor 3 the child writes strings that each end in a zero byte:
 *   "table" COUNT, then HOST EXECUTABLE PID for each rank; or
 *   "abort" REASON.
 * It waits for one byte in answer, which says that the debugger has gone on. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

enum { MPIR_NULL, MPIR_DEBUG_SPAWNED, MPIR_DEBUG_ABORTING };

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state = MPIR_NULL;
char *MPIR_debug_abort_string;
/* For these three, it is enough that the symbol exists. */
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;
int MPIR_force_to_main;

void __attribute__((noinline)) MPIR_Breakpoint(void) { __asm__ volatile("" ::: "memory"); }

enum { CHANNEL = 3, FAILED = 125 };

static pid_t child;

static void pass_on(int signal_number) { kill(child, signal_number); }

static char *next_string(FILE *from)
{
    char *text = NULL;
    size_t room = 0;

    return getdelim(&text, &room, '\0', from) > 0 ? text : NULL;
}

static int next_number(FILE *from)
{
    char *text = next_string(from);
    int number = text ? atoi(text) : -1;

    free(text);
    return number;
}

static int read_table(FILE *from)
{
    int count = next_number(from);
    MPIR_PROCDESC *table = count > 0 ? calloc(count, sizeof *table) : NULL;

    for (int rank = 0; table && rank < count; rank++) {
        table[rank].host_name = next_string(from);
        table[rank].executable_name = next_string(from);
        if ((table[rank].pid = next_number(from)) < 0)
            return 0;
    }
    MPIR_proctable = table;
    MPIR_proctable_size = table ? count : 0;
    return table != NULL;
}

int main(int argc, char **argv)
{
    const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
    int ends[2], status;
    char *word;
    FILE *from;

    prctl(PR_SET_NAME, "pdbg-mpir");
    if (argc < 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || (child = fork()) < 0) {
        perror("pdbg mpir");
        return FAILED;
    }
    if (child == 0) {
        close(ends[0]);
        if (ends[1] != CHANNEL && (dup2(ends[1], CHANNEL) < 0 || close(ends[1]) != 0))
            _exit(FAILED);
        execv(argv[1], argv + 1);
        perror(argv[1]);
        _exit(FAILED);
    }
    close(ends[1]);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        signal(signals[i], pass_on);

    for (from = fdopen(ends[0], "r"); from && (word = next_string(from)); free(word)) {
        if (strcmp(word, "abort") == 0) {
            MPIR_debug_abort_string = next_string(from);
            MPIR_debug_state = MPIR_DEBUG_ABORTING;
        } else if (read_table(from)) {
            MPIR_debug_state = MPIR_DEBUG_SPAWNED;
        } else {
            break;
        }
        MPIR_Breakpoint();
        send(ends[0], "", 1, MSG_NOSIGNAL);
    }
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return FAILED;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
