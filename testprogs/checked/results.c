/* Mistakes that give wrong results and no hang, for 3 ranks. The arguments name the cases to run, and
 * with a first argument of "correct" each does the nearest thing that is right. A comment marks
 * each line that a report has to name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, wrong;

static MPI_Datatype column(int rows, int stride) {
    MPI_Datatype type;
    MPI_Type_vector(rows, 1, stride, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void changed_send(void) {
    int halo[8] = {0};
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(halo, 4, MPI_INT, 1, 1, WORLD, &request); /* changed_send. */
        halo[wrong ? 3 : 4] = 9;
        MPI_Wait(&request, IGNORE); /* changed_send's wait. */
        halo[0] = 1;
    } else if (rank == 1) {
        MPI_Recv(halo, 4, MPI_INT, 0, 1, WORLD, IGNORE);
    }
}

/* The grid is a mapping of its own. Its datatype is freed early, as is allowed. */
static void changed_column(void) {
    enum { N = 600 };
    double *grid = calloc(N * N, sizeof *grid);
    MPI_Datatype type = column(N, N);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Isend(grid + 1, 1, type, 1, 2, WORLD, &request); /* changed_column. */
    if (rank == 1)
        MPI_Recv(grid, 1, type, 0, 2, WORLD, IGNORE);
    MPI_Type_free(&type);
    grid[317 * N + (wrong ? 1 : 2)] = 1;
    MPI_Waitall(1, &request, (MPI_Status[2]){0});
    free(grid);
}

static void changed_persistent(void) {
    static double row[5000];
    MPI_Request request;
    if (rank == 0)
        MPI_Send_init(row, 5000, MPI_DOUBLE, 1, 3, WORLD, &request);
    else
        MPI_Recv_init(row, 5000, MPI_DOUBLE, rank == 1 ? 0 : MPI_PROC_NULL, 3, WORLD, &request);
    for (int step = 0; step < 3; step++) {
        row[2500]++;
        MPI_Start(&request); /* changed_persistent. */
        if (rank == 0 && step == 2 && wrong)
            row[4999]++;
        for (int done = 0; !done;)
            MPI_Test(&request, &done, IGNORE);
    }
    MPI_Request_free(&request);
}

/* Only the tests with a stand-in for a GPU's driver run this. */
static void changed_mapping(void) {
    int *mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Isend(mapped, 4, MPI_INT, 1, 4, WORLD, &request); /* changed_mapping. */
    if (rank == 1)
        MPI_Recv(mapped, 4, MPI_INT, 0, 4, WORLD, IGNORE);
    if (wrong)
        mapped[0]++;
    MPI_Barrier(WORLD);
    if (!wrong) /* as a GPU's memory is to the processor */
        mprotect(mapped, 4096, PROT_NONE);
    MPI_Wait(&request, IGNORE);
}

static void overlap(void) {
    int halo[8] = {0};
    MPI_Request pending[2];
    if (rank == 1) {
        MPI_Irecv(halo, 4, MPI_INT, 0, 5, WORLD, &pending[0]);             /* overlap's first. */
        MPI_Irecv(halo + 4 - wrong, 4, MPI_INT, 0, 6, WORLD, &pending[1]); /* overlap. */
        MPI_Waitall(2, pending, (MPI_Status[2]){0});
    }
    for (int tag = 5; rank == 0 && tag <= 6; tag++)
        MPI_Send(halo, 4, MPI_INT, 1, tag, WORLD);
}

static void same_buffer(void) {
    int token;
    MPI_Request pending[2];
    for (int peer = 1; rank == 0 && peer <= 2; peer++)
        MPI_Irecv(&token, 1, MPI_INT, peer, 19, WORLD, &pending[peer - 1]); /* same_buffer. */
    if (rank == 0)
        MPI_Waitall(2, pending, (MPI_Status[2]){0});
    else
        MPI_Send(&rank, 1, MPI_INT, 0, 19, WORLD);
}

/* Two columns lie between each other's elements, and a row crosses both. */
static void crossing(void) {
    double grid[5][4] = {{0}};
    MPI_Datatype type = column(4, 4);
    MPI_Request pending[2];
    if (rank == 1) {
        MPI_Irecv(&grid[0][0], 1, type, 0, 7, WORLD, &pending[0]); /* crossing's first. */
        MPI_Irecv(&grid[0][3], 1, type, 0, 7, WORLD, &pending[1]);
        MPI_Recv(grid[4 - wrong], 4, MPI_DOUBLE, 0, 7, WORLD, IGNORE); /* crossing. */
        MPI_Waitall(2, pending, (MPI_Status[2]){0});
    }
    for (int i = 0; rank == 0 && i < 3; i++)
        MPI_Send(grid, 4, MPI_DOUBLE, 1, 7, WORLD);
    MPI_Type_free(&type);
}

/* The message fits, so nothing is damaged. The receive starts inside its block. */
static void past_block(void) {
    double *row = realloc(malloc(8), 101 * sizeof *row);
    memset(row, 0, 101 * sizeof *row);
    if (rank == 0)
        MPI_Send(row, 10, MPI_DOUBLE, 1, 8, WORLD);
    if (rank == 1)
        MPI_Recv(row + 1, 100 + wrong, MPI_DOUBLE, 0, 8, WORLD, IGNORE); /* past_block. */
    free(row);
}

/* glibc's smallest block has room to spare. */
static void gathered_past_block(void) {
    int *all = malloc((3 - wrong) * sizeof *all);
    MPI_Gather(&rank, 1, MPI_INT, rank ? NULL : all, 1, MPI_INT, 0, WORLD); /* gathered_past_block. */
    free(all);
}

/* What is always right: blocks that are used again, used to their very end, or joined by a datatype. */
static void blocks(void) {
    for (size_t size = 1; size < (1 << 22); size += size / 2 + 1) {
        void *aligned;
        char *small = malloc(size), *out = calloc(size, 2);
        if (posix_memalign(&aligned, 256, size) == 0)
            free(aligned);
        free(small);
        char *in = realloc(malloc(size + 9), 2 * size);
        MPI_Sendrecv(out, (int)(2 * size), MPI_CHAR, 0, 0, in, (int)(2 * size), MPI_CHAR, 0, 0, MPI_COMM_SELF, IGNORE);
        MPI_Bcast(in, (int)malloc_usable_size(in), MPI_CHAR, 0, MPI_COMM_SELF);
        free(in);
        free(out);
    }
    double *x = calloc(4, sizeof *x), *y = calloc(4, sizeof *y);
    MPI_Aint at[2];
    MPI_Datatype pair, pairs;
    MPI_Get_address(x, &at[0]);
    MPI_Get_address(y, &at[1]);
    MPI_Type_create_hindexed(2, (int[]){1, 1}, at, MPI_DOUBLE, &pair);
    MPI_Type_create_resized(pair, 0, sizeof *x, &pairs);
    MPI_Type_commit(&pairs);
    MPI_Bcast(MPI_BOTTOM, 4, pairs, 0, WORLD);
    MPI_Type_free(&pair);
    MPI_Type_free(&pairs);
    free(x);
    free(y);
}

/* What is always right: a block grows where it lies, in the library that DEEP_BINDING names. */
static void deep_binding(void) {
    void *(*resize)(void *, size_t) = dlsym(dlopen(getenv("DEEP_BINDING"), RTLD_LAZY | RTLD_DEEPBIND), "resize");
    char *block = resize(calloc(1, 1001), 1008);
    MPI_Bcast(block, 1008, MPI_CHAR, 0, WORLD);
    free(block);
}

static void damaged_heap(void) {
    double *halo = calloc(rank == 1 ? 600 : 640, sizeof *halo), *next = malloc(9000);
    if (rank == 0)
        MPI_Send(halo, 640, MPI_DOUBLE, 1, 9, WORLD);
    if (rank == 1) {
        MPI_Recv(halo, 640, MPI_DOUBLE, 0, 9, WORLD, IGNORE); /* damaged_heap. */
        abort();                                              /* as free would, sooner or later */
    }
    MPI_Barrier(WORLD);
    free(next);
}

static void freed_receive(void) {
    static int limit;
    MPI_Request request;
    if (rank == 1) {
        MPI_Irecv(&limit, 1, MPI_INT, 0, 10, WORLD, &request); /* freed_receive. */
        if (wrong)
            MPI_Request_free(&request); /* freed_receive's free. */
        else
            MPI_Wait(&request, IGNORE);
    } else if (rank == 0) { /* a send may be freed */
        MPI_Isend(&limit, 1, MPI_INT, 1, 10, WORLD, &request);
        MPI_Request_free(&request);
    }
}

/* The second message tells that the first has been matched. */
static void freed_later(void) {
    static int first, second;
    MPI_Request request;
    if (rank == 1) {
        MPI_Irecv(&first, 1, MPI_INT, 0, 23, WORLD, &request); /* freed_later. */
        MPI_Recv(&second, 1, MPI_INT, 0, 23, WORLD, IGNORE);
        MPI_Request_free(&request);
    }
    for (int i = 0; rank == 0 && i < 2; i++)
        MPI_Send(&i, 1, MPI_INT, 1, 23, WORLD);
}

static void truncated(void) {
    double values[4] = {0};
    if (rank == 0)
        MPI_Send(values, 4, MPI_DOUBLE, 1, 11, WORLD); /* truncated's send. */
    if (rank == 1)
        MPI_Recv(values, 4, wrong ? MPI_FLOAT : MPI_DOUBLE, 0, 11, WORLD, IGNORE); /* truncated. */
}

/* Rank r has 4 + r doubles. The memory goes on beyond them, so that no mistake damages any. */
static MPI_Win window(void) {
    static double memory[64];
    MPI_Win win;
    MPI_Win_create(memory, (4 + rank) * sizeof *memory, sizeof *memory, MPI_INFO_NULL, WORLD, &win);
    return win;
}

static void sides(void) {
    double copy[4];
    MPI_Win win = window();
    MPI_Win_fence(0, win);
    if (rank == 1)
        MPI_Get(copy, 4, wrong ? MPI_INT64_T : MPI_DOUBLE, 0, 0, 4, MPI_DOUBLE, win); /* sides. */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void outside_window(void) {
    double two[2] = {0};
    MPI_Win win = window();
    MPI_Win_fence(0, win);
    if (rank == 2)
        MPI_Put(two, 2, MPI_DOUBLE, 1, 3 + wrong, 2, MPI_DOUBLE, win); /* outside_window. */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

/* A lock may come between a fence that ends an epoch and one that opens the next. */
static void lock_in_fence(void) {
    double one = 1;
    MPI_Win win = window();
    for (int round = 0; round < 2 - wrong; round++) {
        MPI_Win_fence(0, win); /* lock_in_fence's fence. */
        if (!wrong && rank == 1)
            MPI_Put(&one, 1, MPI_DOUBLE, 2, 0, 1, MPI_DOUBLE, win);
        if (!wrong)
            MPI_Win_fence(0, win);
        if (rank == 0) {
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win); /* lock_in_fence. */
            MPI_Put(&one, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, win);
            MPI_Win_unlock(1, win);
        }
        MPI_Barrier(WORLD);
    }
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

/* Rank 0 takes any message and then rank 2's. That is always late, since rank 2 waits for a file,
 * which MPI knows nothing of. */
static void race(void) {
    int value = 0;
    MPI_Request request;
    for (int round = 0; round < 2; round++) {
        char flag[32];
        snprintf(flag, sizeof flag, "taken.%d", round);
        MPI_Barrier(WORLD);
        if (rank == 1)
            MPI_Send(&value, 1, MPI_INT, 0, 12, WORLD);
        if (rank == 0) {
            MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 12, WORLD, &request); /* race. */
            MPI_Wait(&request, IGNORE);
            fclose(fopen(flag, "w"));
        }
        if (!wrong)
            MPI_Barrier(WORLD);
        while (rank == 2 && access(flag, F_OK) != 0)
            usleep(1000);
        if (rank == 0)
            MPI_Recv(&value, 1, MPI_INT, 2, 12, WORLD, IGNORE); /* race's victim. */
        else if (rank == 2)
            MPI_Send(&value, 1, MPI_INT, 0, 12, WORLD); /* race's send. */
    }
}

/* The same before any collective, and with a status. */
static void first_race(void) {
    int value = 0;
    MPI_Status status;
    while (rank == 2 && access("taken", F_OK) != 0)
        usleep(1000);
    if (rank) {
        MPI_Send(&value, 1, MPI_INT, 0, 18, WORLD);
        return;
    }
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status); /* first_race. */
    fclose(fopen("taken", "w"));
    MPI_Recv(&value, 1, MPI_INT, 2, 18, WORLD, &status);
}

/* What is always right: the later message waits for word from the receiver, or from a rank that has
 * had that; or the receiver looks what is there. */
static void no_race(void) {
    int value = 0;
    MPI_Status status;
    for (int via = 1; via <= 2; via++) {
        MPI_Barrier(WORLD);
        if (rank == 0) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 20 + via, WORLD, IGNORE);
            MPI_Send(NULL, 0, MPI_INT, via, 13, WORLD);
            MPI_Recv(&value, 1, MPI_INT, 2, 20 + via, WORLD, IGNORE);
        }
        if (rank == 1)
            MPI_Send(&value, 1, MPI_INT, 0, 20 + via, WORLD);
        if (rank == via)
            MPI_Recv(NULL, 0, MPI_INT, 0, 13, WORLD, IGNORE);
        if (rank && via == 1)
            MPI_Sendrecv(NULL, 0, MPI_INT, 3 - rank, 14, NULL, 0, MPI_INT, 3 - rank, 14, WORLD, IGNORE);
        if (rank == 2)
            MPI_Send(&value, 1, MPI_INT, 0, 20 + via, WORLD);
    }
    MPI_Barrier(WORLD);
    if (rank) {
        MPI_Send(&value, 1, MPI_INT, 0, 15, WORLD);
        return;
    }
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 15, WORLD, IGNORE);
    MPI_Probe(MPI_ANY_SOURCE, 15, WORLD, &status);
    MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, 15, WORLD, IGNORE);
}

static void aliased(void) {
    int values[3] = {0};
    MPI_Sendrecv(values, 1 + wrong, MPI_INT, (rank + 1) % 3, 0, values + 1, 2, MPI_INT, (rank + 2) % 3, 0, WORLD, IGNORE); /* aliased. */
}

static void overlapping_entries(void) {
    int values[8] = {0};
    MPI_Datatype type;
    MPI_Type_create_hvector(4, 1, wrong ? 2 : 8, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0) /* a send may name a byte twice */
        MPI_Send(values, 1, type, 1, 16, WORLD);
    if (rank == 1)
        MPI_Recv(values, 1, type, 0, 16, WORLD, IGNORE); /* overlapping_entries. */
    MPI_Type_free(&type);
}

/* What is always right: to hear of an error from MPI, and go on. */
static void refused(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (MPI_Send(&rank, 1, MPI_INT, 7, 0, comm) == MPI_SUCCESS)
        abort();
    MPI_Comm_free(&comm);
}

static void keep(void *in, void *inout, int *n, MPI_Datatype *type) { (void)in, (void)inout, (void)n, (void)type; }

/* The correct one leaves one of each. */
static void leaks(void) {
    static double row[8];
    for (int step = 0; step < 12; step++) {
        MPI_Comm comm;
        MPI_Group group, same;
        MPI_Datatype type;
        MPI_Op op;
        MPI_Request request;
        MPI_Comm_dup(WORLD, &comm);                               /* leaked communicators. */
        MPI_Comm_group(WORLD, &group);                            /* leaked groups. */
        MPI_Type_contiguous(8, MPI_DOUBLE, &type);                /* leaked datatypes. */
        MPI_Op_create(keep, 1, &op);                              /* leaked operators. */
        MPI_Recv_init(row, 8, MPI_DOUBLE, 0, 17, WORLD, &request); /* leaked persistent requests. */
        MPI_Comm_group(WORLD, &same);
        MPI_Group_free(&same);
        if (!wrong && step > 0)
            MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Type_free(&type), MPI_Op_free(&op), MPI_Request_free(&request);
    }
}

#define CASE(function) {#function, function}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(changed_send), CASE(changed_column), CASE(changed_persistent), CASE(changed_mapping), CASE(overlap), CASE(crossing),
        CASE(past_block), CASE(gathered_past_block), CASE(blocks), CASE(damaged_heap), CASE(freed_receive), CASE(truncated), CASE(sides),
        CASE(outside_window), CASE(lock_in_fence), CASE(race), CASE(first_race), CASE(same_buffer), CASE(freed_later),
        CASE(no_race), CASE(aliased), CASE(overlapping_entries), CASE(refused), CASE(deep_binding), CASE(leaks),
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    wrong = argc < 2 || strcmp(argv[1], "correct") != 0;
    for (int i = 1; i < argc; i++)
        for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
            if (strcmp(argv[i], cases[k].name) == 0) {
                cases[k].run();
                MPI_Barrier(WORLD);
            }
    MPI_Finalize();
}
