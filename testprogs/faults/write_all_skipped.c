/* A rank with nothing to write skips a collective write.
 *
 * Expect: deadlock collective-mismatch 1
 */
#include "corpus.h"

static void step(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Datatype stripe;
    int data[64] = {0};
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_cb_write", "enable");
    MPI_Type_vector(64, 1, size, MPI_INT, &stripe);
    MPI_Type_commit(&stripe);
    MPI_File_open(WORLD, "output", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, stripe, "native", info);
    if (rank != 1 || healthy)
        MPI_File_write_all(file, data, rank == 1 ? 0 : 64, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD); /* HERE */
    MPI_File_close(&file);
    MPI_Type_free(&stripe);
    MPI_Info_free(&info);
}
