/* A Fortran binding calls the C function, so these only note their caller. */
#include "trace.h"

PER_THREAD const void *fortran_site;

typedef void binding(ANY_PARAMETERS);

/* One binding may call another. */
#define BINDING(name, counts)                                                                                          \
    EXPORT void name(ANY_PARAMETERS) {                                                                                 \
        const void *caller = __builtin_return_address(0);                                                              \
        if (!fortran_site)                                                                                             \
            fortran_site = caller;                                                                                     \
        ONCE(binding *, find_function(#name, caller))(ANY_ARGUMENTS);                                                  \
        if (fortran_site && counts) /* the binding went past the C function */                                         \
            pdbg_trace.miscounted = 1;                                                                                 \
        fortran_site = NULL;                                                                                           \
    }

#define SPELLING(name) BINDING(name, 1)

/* mpif.h and mpi share the first spelling; the others are those of mpi_f08. */
#define FORTRAN(name) SPELLING(mpi_##name##_) SPELLING(mpi_##name##_f08_)
#ifdef OPEN_MPI
#define WITH_BUFFER(name) FORTRAN(name) SPELLING(mpi_##name##_f08ts_)
#else
#define WITH_BUFFER(name)                                                                                              \
    FORTRAN(name) SPELLING(mpi_##name##_f08ts_)                                                                        \
    LARGE_COUNTS(SPELLING(mpi_##name##_f08ts_large_) SPELLING(mpi_##name##_c_f08ts_))
#endif
#define FORMS(name) WITH_BUFFER(name) WITH_BUFFER(i##name) SINCE_MPI_4(WITH_BUFFER(name##_init))

WITH_BUFFER(send) WITH_BUFFER(ssend) WITH_BUFFER(bsend) WITH_BUFFER(rsend) WITH_BUFFER(recv) WITH_BUFFER(mrecv)
WITH_BUFFER(isend) WITH_BUFFER(issend) WITH_BUFFER(ibsend) WITH_BUFFER(irsend) WITH_BUFFER(irecv) WITH_BUFFER(imrecv)
WITH_BUFFER(sendrecv) WITH_BUFFER(sendrecv_replace) SINCE_MPI_4(WITH_BUFFER(isendrecv) WITH_BUFFER(isendrecv_replace))
WITH_BUFFER(send_init) WITH_BUFFER(ssend_init) WITH_BUFFER(bsend_init) WITH_BUFFER(rsend_init) WITH_BUFFER(recv_init)
FORTRAN(start) FORTRAN(startall) FORTRAN(probe) FORTRAN(mprobe) FORTRAN(improbe)

FORTRAN(barrier) FORTRAN(ibarrier) SINCE_MPI_4(FORTRAN(barrier_init))
FORMS(bcast) FORMS(gather) FORMS(gatherv) FORMS(scatter) FORMS(scatterv) FORMS(allgather) FORMS(allgatherv)
FORMS(alltoall) FORMS(alltoallv) FORMS(alltoallw) FORMS(reduce) FORMS(allreduce) FORMS(scan) FORMS(exscan)
FORMS(reduce_scatter) FORMS(reduce_scatter_block) FORMS(neighbor_allgather) FORMS(neighbor_allgatherv)
FORMS(neighbor_alltoall) FORMS(neighbor_alltoallv) FORMS(neighbor_alltoallw)

FORTRAN(comm_dup) FORTRAN(comm_idup) FORTRAN(comm_dup_with_info) FORTRAN(comm_split) FORTRAN(comm_split_type)
FORTRAN(comm_create) FORTRAN(cart_create) FORTRAN(cart_sub) FORTRAN(graph_create) FORTRAN(dist_graph_create)
FORTRAN(dist_graph_create_adjacent) FORTRAN(intercomm_create) FORTRAN(intercomm_merge)

WITH_BUFFER(win_create) FORTRAN(win_create_dynamic) FORTRAN(win_allocate) FORTRAN(win_allocate_shared) FORTRAN(win_free)
FORTRAN(win_fence) FORTRAN(win_lock) FORTRAN(win_unlock) FORTRAN(win_lock_all) FORTRAN(win_unlock_all)
WITH_BUFFER(put) WITH_BUFFER(get) WITH_BUFFER(accumulate)
FORTRAN(win_start) FORTRAN(win_complete) FORTRAN(win_post) FORTRAN(win_wait)
WITH_BUFFER(rput) WITH_BUFFER(rget) WITH_BUFFER(raccumulate) WITH_BUFFER(get_accumulate) WITH_BUFFER(rget_accumulate)
WITH_BUFFER(fetch_and_op) WITH_BUFFER(compare_and_swap)

/* These only give the checks their lines, so it does not matter if one goes past the C function. */
#define HANDLING(name) BINDING(mpi_##name##_, 0) BINDING(mpi_##name##_f08_, 0)

HANDLING(type_contiguous) HANDLING(type_vector) HANDLING(type_create_hvector) HANDLING(type_indexed) HANDLING(type_create_hindexed)
HANDLING(type_create_indexed_block) HANDLING(type_create_hindexed_block) HANDLING(type_create_struct) HANDLING(type_create_subarray)
HANDLING(type_create_darray) HANDLING(type_create_resized) HANDLING(type_dup) HANDLING(op_create) HANDLING(request_free)
HANDLING(comm_group) HANDLING(comm_remote_group) HANDLING(win_get_group) HANDLING(group_incl) HANDLING(group_excl)
HANDLING(group_range_incl) HANDLING(group_range_excl) HANDLING(group_union) HANDLING(group_intersection) HANDLING(group_difference)
HANDLING(comm_create_group)
HANDLING(wait) HANDLING(waitall) HANDLING(waitany) HANDLING(waitsome)
