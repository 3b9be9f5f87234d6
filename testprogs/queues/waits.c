/* Blocks each rank in a different call, beside other operations that the call
 * does not wait on. Usage: waits CALL..., one for each rank.
 *
 * The awaited operations have the tags 1 and 2, and the decoys 90 and up.
 * Everything is on a copy of MPI_COMM_WORLD named "copy". */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char buffer[1 << 20], other[1 << 20];

static int query(void *state, MPI_Status *status) { return (void)state, (void)status, MPI_SUCCESS; }
static int release(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

#define IS(name) (strcmp(call, name) == 0)

int main(int argc, char **argv) {
    int me, size, flag, index[3];
    MPI_Comm copy, made;
    MPI_Request decoys[3], r[3];
    MPI_Status statuses[3];
    MPI_Message message;
    MPI_Win window = MPI_WIN_NULL;
    MPI_File file = MPI_FILE_NULL;
    void *base;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_name(copy, "copy");
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "fence") == 0)
            MPI_Win_allocate(8, 1, MPI_INFO_NULL, copy, &base, &window);
        if (strcmp(argv[i], "file") == 0)
            MPI_File_open(copy, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    const char *call = argv[1 + me];
    int next = (me + 1) % size;
    /* A rank receives from the next and sends to the next, so nothing matches. */
    MPI_Irecv(other, 1, MPI_INT, next, 90, copy, &decoys[0]);
    MPI_Issend(other + 8, 1, MPI_INT, next, 91, copy, &decoys[1]);
    if (!strncmp(call, "wait", 4) || IS("test"))
        MPI_Irecv(buffer, 1, MPI_INT, next, 1, copy, &r[0]);
    if (IS("waitall") || IS("waitany") || IS("waitsome"))
        MPI_Issend(buffer + 8, 1, MPI_INT, next, 2, copy, &r[1]);
    if (IS("waitopaque"))
        MPI_Grequest_start(query, release, cancel, NULL, &r[1]);
    if (IS("opaque"))
        MPI_Grequest_start(query, release, cancel, NULL, &r[0]);
    if (IS("ibarrier"))
        MPI_Ibarrier(copy, &r[0]);
    if (IS("persistent")) {
        MPI_Recv_init(buffer, 1, MPI_INT, next, 1, copy, &r[0]);
        MPI_Start(&r[0]);
    }
    MPI_Irecv(other + 16, 1, MPI_INT, next, 92, copy, &decoys[2]);
    puts("ready");
    fflush(stdout);

    if (IS("recv")) MPI_Recv(buffer, 1, MPI_INT, next, 1, copy, statuses);
    if (IS("send")) MPI_Send(buffer, sizeof buffer, MPI_CHAR, next, 1, copy);
    if (IS("ssend")) MPI_Ssend(buffer, 1, MPI_INT, next, 1, copy);
    if (IS("sendrecv")) MPI_Sendrecv(buffer, 1, MPI_INT, next, 2, buffer + 8, 1, MPI_INT, next, 1, copy, statuses);
    if (IS("wait") || IS("ibarrier") || IS("opaque") || IS("persistent")) MPI_Wait(&r[0], statuses);
    if (IS("waitall")) MPI_Waitall(2, r, statuses);
    if (IS("waitany") || IS("waitopaque")) MPI_Waitany(2, r, index, statuses);
    if (IS("waitsome")) MPI_Waitsome(2, r, &flag, index, statuses);
    if (IS("probe")) MPI_Probe(next, 1, copy, statuses);
    if (IS("mprobe")) MPI_Mprobe(MPI_ANY_SOURCE, 1, copy, &message, statuses);
    if (IS("barrier")) MPI_Barrier(copy);
    if (IS("allreduce")) MPI_Allreduce(buffer, other + 64, 1, MPI_INT, MPI_SUM, copy);
    if (IS("dup")) MPI_Comm_dup(copy, &made);
    if (IS("split")) MPI_Comm_split(copy, 0, 0, &made);
    if (IS("fence")) MPI_Win_fence(0, window);
    if (IS("file")) MPI_File_set_size(file, 0);
    if (IS("finalize")) MPI_Finalize();
    while (IS("test")) MPI_Test(&r[0], &flag, statuses);
    while (IS("iprobe")) MPI_Iprobe(next, 1, copy, &flag, statuses);
    for (;;) pause();
}
