/* Finds out whether every rank of the job runs the checks. They add messages to
 * collectives, so none may run unless all do. A rank without this library would take
 * a question through MPI for one of the program's messages, so the ranks use files.
 *
 * PDBG_CHECK names a folder that all nodes see, which ../roll.go reads at the end:
 *
 *     JOB/starting/HOST.PID   a rank that is inside MPI_Init
 *     JOB/SIZE.N/RANK         a rank that is past it
 *     JOB/layer               a link to a library that keeps some rank from answering
 *     JOB/SIZE.N/outcome      a link to "all" or "some"
 *
 * N tells apart the jobs that have one name in turn. Only the first rank to make the
 * outcome's link succeeds, on NFS too, so all act on the same outcome. */
#include "trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* MPI_Init returns once all ranks have entered it. So a rank that has not answered
 * and is not inside it lacks the library. The grace is for an MPI that returns early,
 * and the time-out for the mark of a rank that died. */
enum { GRACE_MS = 1000, TIMEOUT_MS = 60000 };

static int has_roll_call;
static char job_folder[PATH_MAX];

/* A path that is too long is left empty, and so names no file. */
static __attribute__((format(printf, 2, 3))) char *format_path(char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX)
        path[0] = 0;
    va_end(arguments);
    return path;
}

/* Hydra names a job only on the command line of the daemon at the other end of PMI_FD. */
static uint64_t name_from_hydra(void) {
    char path[PATH_MAX], words[4096] = "";
    struct ucred daemon;
    const char *fd = getenv("PMI_FD");
    if (!fd || getsockopt(atoi(fd), SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon}) != 0)
        return 0;
    int file = open(format_path(path, "/proc/%d/cmdline", daemon.pid), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, words, sizeof words - 2);
    close(file);
    uint64_t name = 0;
    for (const char *word = words; word < words + length; word += strlen(word) + 1)
        if (strcmp(word, "--control-port") == 0 || strcmp(word, "--pgid") == 0)
            name = mix(name, hash_text(word + strlen(word) + 1));
    return name;
}

static uint64_t name_from_first_of(const char *const *variables) {
    while (*variables && !getenv(*variables))
        variables++;
    return *variables ? hash_text(getenv(*variables)) : 0;
}

/* Returns a number that the ranks of a job share. An MPI's own launcher may run under a
 * scheduler, whose variables then differ from node to node. */
static uint64_t job_name(void) {
    if (getenv("MPI_LOCALNRANKS"))
        return getenv("I_MPI_HYDRA_UUID") ? hash_text(getenv("I_MPI_HYDRA_UUID")) : name_from_hydra();
    return name_from_first_of((const char *[]){"PMIX_NAMESPACE", "MPISPAWN_MPIRUN_ID", "PALS_APID", "FLUX_JOB_ID", "SLURM_STEP_ID", NULL});
}

static char *own_mark(char *path) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return format_path(path, "%s/starting/%s.%d", job_folder, host, getpid());
}

void announce_start(void) {
    char path[PATH_MAX];
    const char *folder = getenv("PDBG_CHECK");
    if (!checking || !folder || folder[0] != '/')
        return;
    int saved = errno;
    has_roll_call = 1;
    mkdir(format_path(job_folder, "%s/%llx", folder, (unsigned long long)job_name()), 0700);
    mkdir(format_path(path, "%s/starting", job_folder), 0700);
    mkdir(own_mark(path), 0700);
    errno = saved;
}

/* Counts a folder's entries, up to a limit. To open it makes NFS check its cache. */
static int count_entries(const char *folder, int most) {
    int n = 0;
    DIR *list = opendir(folder);
    if (!list)
        return 0;
    for (const struct dirent *e; n < most && (e = readdir(list));)
        n += e->d_name[0] != '.';
    closedir(list);
    return n;
}

/* Takes the rank's place in the first roll where that is free, and gives the roll's folder. */
static int sign(char *roll, int size) {
    char path[PATH_MAX];
    for (int n = 0;; n++) {
        mkdir(format_path(roll, "%s/%d.%d", job_folder, size, n), 0700);
        if (mkdir(format_path(path, "%s/%d", roll, (int)pdbg_trace.rank), 0700) == 0)
            return 1;
        if (errno != EEXIST)
            return 0;
    }
}

/* The first value that is given to a name stands. */
static void propose(const char *folder, const char *name, const char *value) {
    char path[PATH_MAX];
    int lost = symlink(value, format_path(path, "%s/%s", folder, name));
    (void)lost;
}

/* Rank 0 counts the answers. Any rank may give up on the missing ones. */
static int await_outcome(const char *roll, int size) {
    char path[PATH_MAX], starting[PATH_MAX], outcome[8] = "";
    format_path(starting, "%s/starting", job_folder);
    int64_t began = clock_ms(), quiet_since = began;
    for (int pause_ms = 1;; pause_ms += pause_ms < 50) {
        int found, over = clock_ms() - quiet_since > GRACE_MS + size || clock_ms() - began > TIMEOUT_MS;
        if (count_entries(roll, pdbg_trace.rank == 0 || over ? size : 0) == size)
            propose(roll, "outcome", "all");
        else if (over)
            propose(roll, "outcome", "some");
        if (readlink(format_path(path, "%s/outcome", roll), outcome, sizeof outcome - 1) > 0 || over)
            return strcmp(outcome, "all") == 0;
        /* Others may need this rank's progress to get out of MPI_Init. */
        REAL(Iprobe)(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
        if (count_entries(starting, 1))
            quiet_since = clock_ms();
    }
}

void call_roll(void) {
    char roll[PATH_MAX], path[PATH_MAX];
    int size = 0, saved = errno;
    if (!has_roll_call)
        return;
    REAL(Comm_size)(MPI_COMM_WORLD, &size);
    if (bypassing_layer)
        propose(job_folder, "layer", bypassing_layer);
    int has_signed = !bypassing_layer && sign(roll, size);
    rmdir(own_mark(path));
    if (!has_signed || !await_outcome(roll, size))
        set_checking(0);
    errno = saved;
}
