/* Stops for good in a phase of MPI's life. Usage: phases PHASE
 *
 *   before   before MPI_Init
 *   after    after MPI_Finalize
 *   threads  with two threads in MPI_Recv, for the tags 1 and 2
 *   session  in MPI_Recv, for the tag 1, in a session and without MPI_Init */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static MPI_Comm comm = MPI_COMM_WORLD;

static void *receive(void *tag) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, (int)(intptr_t)tag, comm, MPI_STATUS_IGNORE);
    return NULL;
}

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    int level;
    pthread_t thread;
    if (IS("after") || IS("threads"))
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (IS("after"))
        MPI_Finalize();
    if (IS("threads"))
        pthread_create(&thread, NULL, receive, (void *)2);
#ifdef MPI_SESSION_NULL
    if (IS("session")) {
        MPI_Session session;
        MPI_Group group;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "phases", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    }
#endif
    puts("ready");
    fflush(stdout);
    if (IS("threads") || IS("session"))
        receive((void *)1);
    for (;;)
        pause();
}
