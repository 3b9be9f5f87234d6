/* Each rank stops for good somewhere in MPI's shut-down. Usage: finalize PLACE...
 * with one place for each rank:
 *
 *   running   before MPI_Finalize
 *   self      in the delete callback of an attribute of MPI_COMM_SELF
 *   world     the same for MPI_COMM_WORLD
 *   past      in or after MPI_Finalize, whose callbacks have returned
 *   pending   the same, with a receive left posted on MPI_COMM_WORLD
 *
 * At -O2 the callback that stops ends in a tail call, and leaves no frame. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void say_ready(void) {
    puts("ready");
    fflush(stdout);
}

static int on_delete(MPI_Comm comm, int key, void *stop, void *state) {
    (void)comm, (void)key, (void)state;
    say_ready();
    return stop ? pause() : MPI_SUCCESS;
}

int main(int argc, char **argv) {
    int me, key, value;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    printf("pid %d is rank %d\n", getpid(), me);
    const char *place = argv[1 + me];
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    if (strcmp(place, "running") == 0) {
        say_ready();
        pause();
    }
    if (strcmp(place, "pending") == 0)
        MPI_Irecv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    int on_world = strcmp(place, "world") == 0, stops = on_world || strcmp(place, "self") == 0;
    MPI_Comm_set_attr(on_world ? MPI_COMM_WORLD : MPI_COMM_SELF, key, stops ? &key : NULL);
    MPI_Finalize();
    pause();
}
