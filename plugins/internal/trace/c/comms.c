/* Wraps the calls that make and free communicators. */
#include "checks.h"

/* One that is collective over `comm`, and makes `made`. */
#define MAKING(name, root, learn, ...)                                                                                 \
    struct call *call = enter_collective(ORIGIN(name), COMM, HANDLE(comm), ROOTED_AT(root));                           \
    int result = REAL(name)(__VA_ARGS__);                                                                              \
    if (result == MPI_SUCCESS && call)                                                                                 \
        count_made(*made, origin_of(call));                                                                            \
    if (result == MPI_SUCCESS && call)                                                                                 \
        learn;                                                                                                         \
    return leave(call, result);

/* All of a communicator's members must know it, or none, since the checks make those
 * that do wait for each other. So one whose parent is unknown, such as a session's, stays
 * unknown; but not a bridge, whose other side has a parent of its own. */
#define COPY derive(COMM, HANDLE(*made), living(COMM, HANDLE(comm)))
#define PART learn_part(*made, living(COMM, HANDLE(comm)))
#define BRIDGE(tag) learn_unrelated_comm(*made, tag)

static void count_made(MPI_Comm made, struct origin origin) {
    if (checking && made != MPI_COMM_NULL)
        made_handle(COMM_HANDLE, HANDLE(made), origin);
}

static void learn_part(MPI_Comm part, const struct object *parent) {
    if (parent)
        learn_comm(part, mix(parent->identity, (uint64_t)parent->collectives));
}

static void check_color(const struct call *call, int color) {
    if (checking && color < 0 && color != MPI_UNDEFINED)
        forbid(call, "negative-color", color);
}

WRAP(Comm_dup, MPI_Comm comm, MPI_Comm *made) { MAKING(Comm_dup, NO_ROOT, COPY, comm, made) }
WRAP(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *made) { MAKING(Comm_dup_with_info, NO_ROOT, COPY, comm, info, made) }
WRAP(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *made) {
    MAKING(Comm_split, NO_ROOT, (check_color(call, color), PART), comm, color, key, made)
}
WRAP(Comm_split_type, MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made) {
    MAKING(Comm_split_type, NO_ROOT, PART, comm, type, key, info, made)
}
WRAP(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *made) { MAKING(Comm_create, NO_ROOT, PART, comm, group, made) }
WRAP(Cart_create, MPI_Comm comm, int n, const int dims[], const int periods[], int reorder, MPI_Comm *made) {
    MAKING(Cart_create, NO_ROOT, PART, comm, n, dims, periods, reorder, made)
}
WRAP(Cart_sub, MPI_Comm comm, const int kept[], MPI_Comm *made) { MAKING(Cart_sub, NO_ROOT, PART, comm, kept, made) }
WRAP(Graph_create, MPI_Comm comm, int n, const int index[], const int edges[], int reorder, MPI_Comm *made) {
    MAKING(Graph_create, NO_ROOT, PART, comm, n, index, edges, reorder, made)
}
WRAP(Dist_graph_create, MPI_Comm comm, int n, const int *from, const int *degrees, const int *to, const int *weights,
     MPI_Info info, int reorder, MPI_Comm *made) {
    MAKING(Dist_graph_create, NO_ROOT, PART, comm, n, from, degrees, to, weights, info, reorder, made)
}
WRAP(Dist_graph_create_adjacent, MPI_Comm comm, int ins, const int *from, const int *in_weights, int outs, const int *to,
     const int *out_weights, MPI_Info info, int reorder, MPI_Comm *made) {
    MAKING(Dist_graph_create_adjacent, NO_ROOT, PART, comm, ins, from, in_weights, outs, to, out_weights, info, reorder, made)
}
WRAP(Intercomm_merge, MPI_Comm comm, int high, MPI_Comm *made) { MAKING(Intercomm_merge, NO_ROOT, PART, comm, high, made) }
/* Only the leaders need give the same tag. */
WRAP(Intercomm_create, MPI_Comm comm, int leader, MPI_Comm bridge, int other, int tag, MPI_Comm *made) {
    MAKING(Intercomm_create, leader, BRIDGE(ANY), comm, leader, bridge, other, tag, made)
}
WRAP(Comm_accept, const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made) {
    MAKING(Comm_accept, root, BRIDGE(ANY), port, info, root, comm, made)
}
WRAP(Comm_connect, const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made) {
    MAKING(Comm_connect, root, BRIDGE(ANY), port, info, root, comm, made)
}
WRAP(Comm_spawn, const char *command, char *argv[], int n, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made, int errors[]) {
    MAKING(Comm_spawn, root, BRIDGE(ANY), command, argv, n, info, root, comm, made, errors)
}
WRAP(Comm_spawn_multiple, int count, char *commands[], char **argv[], const int n[], const MPI_Info infos[], int root,
     MPI_Comm comm, MPI_Comm *made, int errors[]) {
    MAKING(Comm_spawn_multiple, root, BRIDGE(ANY), count, commands, argv, n, infos, root, comm, made, errors)
}

WRAP(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made) {
    struct origin origin = ORIGIN(Comm_create_group);
    int result = REAL(Comm_create_group)(comm, group, tag, made);
    if (result == MPI_SUCCESS)
        count_made(*made, origin);
    if (result == MPI_SUCCESS && origin.site && living(COMM, HANDLE(comm)))
        BRIDGE(tag);
    return result;
}

WRAP(Comm_get_parent, MPI_Comm *made) {
    int result = REAL(Comm_get_parent)(made);
    if (result == MPI_SUCCESS && !living(COMM, HANDLE(*made)))
        BRIDGE(ANY);
    return result;
}

static int copying(int result, struct origin origin, MPI_Comm comm, const MPI_Comm *made, const MPI_Request *request) {
    if (result == MPI_SUCCESS && origin.site) {
        struct call call = collective(origin, COMM, HANDLE(comm), ROOTED_AT(NO_ROOT));
        remember(HANDLE(*request), REQUEST, &call, LIVE);
        count_made(*made, origin);
        derive(COMM, HANDLE(*made), living(COMM, HANDLE(comm)));
    }
    return result;
}

WRAP(Comm_idup, MPI_Comm comm, MPI_Comm *made, MPI_Request *request) {
    struct origin origin = ORIGIN(Comm_idup);
    return copying(REAL(Comm_idup)(comm, made, request), origin, comm, made, request);
}

SINCE_MPI_4(WRAP(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request) {
    struct origin origin = ORIGIN(Comm_idup_with_info);
    return copying(REAL(Comm_idup_with_info)(comm, info, made, request), origin, comm, made, request);
})

/* The destructors of attributes may still use a communicator, so it is buried
 * afterwards, unless another thread has been given its handle by then. */
static int release(int (*function)(MPI_Comm *), MPI_Comm *comm) {
    uint64_t handle = comm ? HANDLE(*comm) : 0;
    struct object *object = living(COMM, handle);
    uint32_t born = object ? object->born : 0;
    if (checking)
        freed_handle(COMM_HANDLE, handle);
    int result = function(comm);
    if (result == MPI_SUCCESS && object && LOAD(object->born) == born)
        bury(COMM, handle);
    return result;
}

WRAP(Comm_free, MPI_Comm *comm) { return release(REAL(Comm_free), comm); }
WRAP(Comm_disconnect, MPI_Comm *comm) { return release(REAL(Comm_disconnect), comm); }
