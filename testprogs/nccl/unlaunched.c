/* Two ranks with no launcher and no MPI: unlaunched RANK FILE. They share NCCL's id through the file.
 * Rank 1 launches one all-reduce fewer than rank 0. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulated.h"

static int read_id(const char *path, ncclUniqueId *id) {
    FILE *file = fopen(path, "r");
    int whole = file && fread(id, sizeof *id, 1, file) == 1;
    if (file)
        fclose(file);
    return whole;
}

int main(int argc, char **argv) {
    static float data[1024];
    if (argc != 3)
        return 2;
    int rank = atoi(argv[1]);
    ncclUniqueId id;
    if (rank == 0) {
        FILE *file = fopen(argv[2], "w");
        ncclGetUniqueId(&id);
        fwrite(&id, sizeof id, 1, file);
        fclose(file);
    }
    while (!read_id(argv[2], &id))
        usleep(10000);
    ncclComm_t comm;
    ncclCommInitRank(&comm, 2, id, rank);
    for (int i = 0; i < 3 - rank; i++)
        ncclAllReduce(data, data, 1024, ncclFloat, ncclSum, comm, NULL);
    puts("ready");
    fflush(stdout);
    cudaStreamSynchronize(NULL); /* skip. */
    pause();
}
