/* Works out which basic types a datatype is made of. */
#include "trace.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 16 };

/* Types of one kind and size stand for each other, as programs often let them. */
static uint32_t basics_of_named(MPI_Datatype type, MPI_Count size) {
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length, width = __builtin_ctzll((unsigned long long)size);
    REAL(Type_get_name)(type, name, &length);
    const char *stem = name + strlen("MPI_"), *pair = strstr(name, "_INT");
    if (strncmp(name, "MPI_", strlen("MPI_")) != 0 || size != 1 << width || width >= WIDTHS || strstr(stem, "BYTE") || strstr(stem, "PACKED") ||
        *stem == '2' || (pair && pair >= stem && strcmp(stem, "LONG_LONG_INT") != 0))
        return UNTYPED;
    if (strstr(stem, "COMPLEX"))
        return BASIC(COMPLEX_NUMBER, width);
    if (strstr(stem, "FLOAT") || strstr(stem, "DOUBLE") || strstr(stem, "REAL"))
        return BASIC(REAL_NUMBER, width);
    if (strstr(stem, "BOOL") || strstr(stem, "LOGICAL"))
        return BASIC(LOGICAL, width);
    return BASIC(strstr(stem, "UNSIGNED") || strstr(stem, "UINT") ? UNSIGNED_INTEGER : INTEGER, width);
}

struct envelope_of_type describe_datatype(MPI_Datatype type) {
    struct envelope_of_type e = {.combiner = MPI_COMBINER_NAMED};
#ifdef HAS_LARGE_DATATYPES /* the older function refuses a datatype with large counts */
    int PMPI_Type_get_envelope_c(MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *, int *);
    MPI_Count n[4] = {0};
    REAL(Type_get_envelope_c)(type, &n[0], &n[1], &n[2], &n[3], &e.combiner);
    e.integers = (int)n[0], e.addresses = (int)n[1], e.types = n[2] ? 0 : (int)n[3];
#else
    REAL(Type_get_envelope)(type, &e.integers, &e.addresses, &e.types, &e.combiner);
#endif
    return e;
}

static uint32_t basics_below(MPI_Datatype type, int depth) {
    MPI_Count size = 0;
    REAL(Type_size_x)(type, &size);
    struct envelope_of_type e = describe_datatype(type);
    if (size <= 0)
        return 0;
    if (e.combiner == MPI_COMBINER_NAMED)
        return basics_of_named(type, size);
    if (!checking || depth == DEEPEST || e.types == 0)
        return UNTYPED;
    int *integers = calloc((size_t)e.integers + 1, sizeof *integers);
    MPI_Aint *addresses = calloc((size_t)e.addresses + 1, sizeof *addresses);
    MPI_Datatype *parts = calloc((size_t)e.types, sizeof *parts);
    uint32_t basics = UNTYPED;
    if (integers && addresses && parts &&
        REAL(Type_get_contents)(type, e.integers, e.addresses, e.types, integers, addresses, parts) == MPI_SUCCESS) {
        basics = 0;
        for (int i = 0; i < e.types; i++) {
            int combiner = describe_datatype(parts[i]).combiner;
            if (e.combiner != MPI_COMBINER_STRUCT || integers[1 + i] > 0)
                basics |= basics_below(parts[i], depth + 1);
            if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_INTEGER &&
                combiner != MPI_COMBINER_F90_COMPLEX)
                REAL(Type_free)(&parts[i]);
        }
    }
    free(integers);
    free(addresses);
    free(parts);
    return basics;
}

uint32_t basics_of(MPI_Datatype type) { return basics_below(type, 0); }

uint32_t basics_in(const struct call *call) {
    const struct object *type = living(DATATYPE, call->type);
    if (call->bytes == 0)
        return 0;
    return type && call->generation >= type->born ? type->basics : UNTYPED;
}
