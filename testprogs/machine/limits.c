/* Programs that run into a limit. The limit is the fault, so `healthy` only makes them need less. */
#include "gate.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void end_job(void) {
    MPI_Abort(WORLD, 3);
    for (;;) /* MPICH 5 returns */
        pause();
}

static void give_up(const char *what) {
    perror(what);
    end_job();
}

static FILE *open_step(void) { return fopen("step.dat", "w"); }

ON_RANK_1(open_files) {
    for (int step = 0; step < 500; step++) {
        FILE *f = open_step();
        if (!f)
            give_up("step.dat");
        if (healthy)
            fclose(f);
    }
}

ON_RANK_1(open_files_unchecked) {
    for (int step = 0; step < 500; step++) {
        FILE *f = open_step();
        fputs("result\n", f); /* unchecked file */
        if (healthy)
            fclose(f);
    }
}

ON_RANK_1(open_files_exit) {
    for (int step = 0; step < (healthy ? 5 : 500); step++)
        if (!open_step())
            exit(1);
}

ON_RANK_1(open_files_retry) {
    for (int step = 0; step < (healthy ? 5 : 500); step++)
        while (!open_step())
            usleep(1000);
}

ON_RANK_1(large_allocation) {
    volatile char *field = malloc(healthy ? 1 << 20 : 6UL << 30);
    field[0] = 1; /* unchecked memory */
}

/* Root has no limit on locked memory or on threads. */
static void become_user(void) {
    if (geteuid() == 0 && setuid(60000 + getpid() % 1000) != 0)
        abort();
}

ON_RANK_1(locked_memory) {
    static char buffer[1 << 20];
    become_user();
    if (mlock(buffer, healthy ? 4096 : sizeof buffer) != 0)
        give_up("mlock");
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void start_threads(void) {
    pthread_t thread;
    for (int i = 0; i < (healthy ? 2 : 200); i++)
        if (pthread_create(&thread, NULL, idle, NULL) != 0)
            abort(); /* no thread */
}

ON_RANK_1(threads) { start_threads(); }

ON_RANK_1(threads_of_user) {
    become_user();
    start_threads();
}

ON_RANK_1(shared_memory) {
    size_t bytes = healthy ? 1 << 20 : 128 << 20;
    int fd = open("/dev/shm/field", O_RDWR | O_CREAT, 0600);
    unlink("/dev/shm/field");
    if (ftruncate(fd, bytes) != 0)
        give_up("ftruncate");
    volatile char *field = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    for (size_t i = 0; i < bytes; i += 4096)
        field[i] = 1; /* no page */
}

static void shared_window(void) {
    char *field;
    MPI_Win window;
    gate();
    MPI_Win_allocate_shared(healthy ? 1 << 20 : 50 << 20, 1, MPI_INFO_NULL, WORLD, &field, &window); /* no window */
    MPI_Win_free(&window);
}

static void write_to(const char *folder) {
    static char block[4096];
    char path[512];
    snprintf(path, sizeof path, "%s/restart.dat", folder);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < (healthy ? 4 : 1024); i++)
        if (write(fd, block, sizeof block) < 0)
            give_up(path);
}

ON_RANK_1(disk) { write_to(getenv("SMALL")); }

ON_RANK_1(temporary_folder) { write_to(getenv("TMPDIR")); }

ON_RANK_1(many_files) {
    char path[512];
    if (chdir(getenv("SMALL")) != 0)
        abort();
    for (int i = 0; i < (healthy ? 4 : 1000); i++) {
        snprintf(path, sizeof path, "part%d", i);
        int fd = creat(path, 0600);
        if (fd < 0)
            give_up(path);
        close(fd);
    }
}

/* A fake: the test machine's kernel has no quotas, so this sets the error itself. */
ON_RANK_1(quota) {
    open_step();
    errno = EDQUOT;
    if (!healthy)
        give_up("step.dat");
}

ON_RANK_1(file_size) {
    struct rlimit most = {1 << 20, 1 << 20};
    setrlimit(RLIMIT_FSIZE, &most); /* only now, as MPI makes larger files */
    write_to(".");
}

ON_RANK_1(memory) {
    for (int i = 0; i < (healthy ? 4 : 1024); i++) {
        char *volatile block = malloc(1 << 20);
        memset(block, 1, 1 << 20);
        usleep(5000);
    }
}

/* Fills a disk, and then fails for a reason of its own. */
ON_RANK_1(unrelated) {
    if (system("head -c 4M /dev/zero >$SMALL/other 2>/dev/null") == 0 || chdir(getenv("SMALL")) != 0)
        abort();
    if (!healthy)
        end_job();
}

ON_RANK_1(communicators) {
    for (int i = 0; i < 70000; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy); /* makes them */
        if (healthy)
            MPI_Comm_free(&copy);
    }
}

ON_RANK_1(mpi_files) {
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int i = 0; i < 2100; i++) {
        MPI_File file;
        MPI_File_open(MPI_COMM_SELF, "step.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); /* makes files */
        if (healthy)
            MPI_File_close(&file);
    }
}

/* Each receive ends at once, but nothing waits for it. */
ON_RANK_1(requests) {
    for (int i = 0; i < 300000; i++) {
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request); /* makes requests */
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        if (healthy)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

ON_RANK_1(last_words) {
    if (healthy)
        return;
    printf("reading the mesh\n");
    fprintf(stderr, "cell %d has a negative volume\nusing token=%s\n", 17, "hunter2");
    /* Hydra drops what it has not read by the time of an abort. */
    for (int unread = 1; unread > 0 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0;)
        usleep(1000);
    end_job();
}

CASES(CASE(open_files), CASE(open_files_unchecked), CASE(open_files_exit), CASE(open_files_retry), CASE(large_allocation),
      CASE(locked_memory), CASE(threads), CASE(threads_of_user), CASE(shared_memory), CASE(shared_window),
      CASE(disk), CASE(temporary_folder),
      CASE(many_files), CASE(quota), CASE(file_size), CASE(memory), CASE(unrelated), CASE(communicators), CASE(mpi_files),
      CASE(requests), CASE(last_words))
