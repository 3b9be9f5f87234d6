/* For programs whose callbacks run when an attribute is copied or deleted. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "still.h"

#define ON_DELETE(name) \
    static int name(MPI_Comm comm __attribute__((unused)), int key __attribute__((unused)), \
                    void *value __attribute__((unused)), void *extra __attribute__((unused)))

/* Attributes are deleted in the reverse of the order in which they were set. */
static inline void attach(MPI_Comm comm, MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete) {
    int key;
    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
}
