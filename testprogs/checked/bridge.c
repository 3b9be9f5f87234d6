/* Correct, on 2 ranks. The two sides of an inter-communicator come from parents of
 * different kinds. With the argument "session", all is done within a session too. */
#include <mpi.h>
#include <stdio.h>

static void use_bridge(MPI_Comm side, MPI_Comm peers, int rank) {
    MPI_Comm bridge, merged;
    int value = rank + 1;
    MPI_Intercomm_create(side, 0, peers, 1 - rank, 5, &bridge);
    MPI_Barrier(bridge);
    MPI_Intercomm_merge(bridge, rank, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, merged);
    printf("rank %d has %d\n", rank, value);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

static MPI_Comm from_group(MPI_Group group, const char *tag) {
    MPI_Comm made;
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    MPI_Group_free(&group);
    return made;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm side;
    MPI_Group group;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Comm_dup(MPI_COMM_SELF, &side);
    } else {
        MPI_Comm_group(MPI_COMM_SELF, &group);
        side = from_group(group, "side");
    }
    use_bridge(side, MPI_COMM_WORLD, rank);
    if (argc > 1) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm all = from_group(group, "all");
        MPI_Comm_split(all, rank, 0, &side);
        use_bridge(side, all, rank);
        MPI_Comm_free(&all);
        MPI_Session_finalize(&session);
    }
    MPI_Finalize();
    return 0;
}
