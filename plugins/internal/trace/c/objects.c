/* Keeps what handles stand for: communicators, windows, datatypes and groups.
 * MPI is asked once, when an object is made or first used. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MPI_Group world;
static int have_world;

static uint32_t next_generation(void) { return __atomic_add_fetch(&pdbg_trace.generation, 1, __ATOMIC_ACQ_REL); }

/* Returns the row for a new object, which is hidden until it is born. */
static struct object *conceive(enum sort sort, uint64_t handle) {
    struct object *object = row_for(OBJECT_TABLE, handle, sort);
    if (object && object->died) {
        STORE(object->born, 0);
        object->died = 0;
        object->collectives = 0;
        object->name[0] = 0;
    }
    return object;
}

static void bear(struct object *object) {
    if (object->node.part != DATATYPE) {
        object->size = 0;
        for (const struct run *run = object->remote ? object->remote : object->local; run && run->length; run++)
            object->size += run->length;
    }
    if (checking && object->node.part == COMM)
        meet_members(object);
    STORE(object->born, next_generation());
}

void bury(enum sort sort, uint64_t handle) {
    struct object *object = living(sort, handle);
    if (object)
        STORE(object->died, next_generation());
}

void set_name(enum sort sort, uint64_t handle, const char *name) {
    struct object *object = living(sort, handle);
    if (object)
        snprintf(object->name, NAME, "%s", name);
}

static void set_runs(struct run **place, struct run *runs) { free(__atomic_exchange_n(place, runs, __ATOMIC_ACQ_REL)); }

static struct run *copy_runs(const struct run *runs) {
    size_t size = sizeof *runs;
    for (const struct run *run = runs; run && run->length; run++)
        size += sizeof *runs;
    struct run *copy = runs ? malloc(size) : NULL;
    return copy ? memcpy(copy, runs, size) : NULL;
}

/* Returns a group's members, or NULL if there is no memory. */
static struct run *runs_of(MPI_Group group) {
    int size = 0, n = 0;
    REAL(Group_size)(group, &size);
    int *ranks = calloc(2 * (size_t)size + 1, sizeof *ranks), *in_world = ranks + size;
    struct run *runs = calloc((size_t)size / 2 + 2, sizeof *runs), *kept = NULL;
    if (ranks && runs) {
        for (int i = 0; i < size; i++)
            ranks[i] = i;
        if (group == world)
            in_world = ranks;
        else if (size > 0)
            REAL(Group_translate_ranks)(group, size, ranks, world, in_world);
        for (int i = 0; i < size; i++) {
            int rank = in_world[i] == MPI_UNDEFINED ? NOBODY : in_world[i];
            struct run *run = &runs[n];
            if (run->length == 1)
                run->stride = rank - run->first;
            if (run->length && rank != run->first + (int64_t)run->stride * run->length)
                run = &runs[++n];
            if (!run->length++)
                run->first = rank;
        }
        kept = copy_runs(runs);
    }
    free(ranks);
    free(runs);
    return kept;
}

int world_rank(const struct object *comm, int peer) {
    for (const struct run *run = comm->remote ? comm->remote : comm->local; peer >= 0 && run && run->length; peer -= run++->length)
        if (peer < run->length)
            return run->first + run->stride * peer;
    return NOBODY;
}

/* A sum does not depend on which side of an inter-communicator is the local one. */
static uint64_t digest(const struct run *run) {
    uint64_t sum = 0;
    for (; run && run->length; run++)
        for (int i = 0; i < run->length; i++)
            sum += mix((uint64_t)(run->first + run->stride * i), 0) >> 8;
    return sum;
}

static struct run *runs_of_side(int (*side)(MPI_Comm, MPI_Group *), MPI_Comm comm) {
    MPI_Group group;
    if (side(comm, &group) != MPI_SUCCESS)
        return NULL;
    struct run *runs = runs_of(group);
    REAL(Group_free)(&group);
    return runs;
}

static struct object *conceive_comm(MPI_Comm comm) {
    int inter = 0;
    if (!have_world || comm == MPI_COMM_NULL)
        return NULL;
    bury(COMM, HANDLE(comm));
    struct object *object = conceive(COMM, HANDLE(comm));
    if (object) {
        REAL(Comm_test_inter)(comm, &inter);
        set_runs(&object->local, runs_of_side(REAL(Comm_group), comm));
        set_runs(&object->remote, inter ? runs_of_side(REAL(Comm_remote_group), comm) : NULL);
        object->identity = digest(object->local) + digest(object->remote);
    }
    return object;
}

void learn_comm(MPI_Comm comm, uint64_t seed) {
    struct object *object = conceive_comm(comm);
    if (object) {
        object->identity = mix(object->identity, seed);
        bear(object);
    }
}

/* Each member has made as many with these members and this tag before. */
void learn_unrelated_comm(MPI_Comm comm, int tag) {
    enum { SERIES = GROUP + 1 };
    struct object *object = conceive_comm(comm), *series;
    if (object && (series = row_for(OBJECT_TABLE, mix(object->identity, (uint64_t)tag), SERIES))) {
        object->identity = mix(series->node.handle, (uint64_t)add(&series->collectives, 1));
        bear(object);
    }
}

void derive(enum sort sort, uint64_t handle, const struct object *parent) {
    bury(sort, handle);
    struct object *object = parent ? conceive(sort, handle) : NULL;
    if (object) {
        set_runs(&object->local, copy_runs(parent->local));
        set_runs(&object->remote, copy_runs(parent->remote));
        object->identity = mix(parent->identity, (uint64_t)parent->collectives);
        bear(object);
    }
}

void learn_world(void) {
    have_world = REAL(Comm_group)(MPI_COMM_WORLD, &world) == MPI_SUCCESS;
    struct object *object = conceive_comm(MPI_COMM_WORLD);
    if (object) {
        object->identity = 0;
        bear(object);
    }
    learn_comm(MPI_COMM_SELF, 0);
    if (checking && object) /* to make MPI_COMM_SELF was no news */
        meet_members(object);
    set_name(COMM, HANDLE(MPI_COMM_WORLD), "MPI_COMM_WORLD");
    set_name(COMM, HANDLE(MPI_COMM_SELF), "MPI_COMM_SELF");
}

void forget_world(void) {
    if (have_world)
        REAL(Group_free)(&world);
    have_world = 0;
}

void learn_group(MPI_Group group) {
    if (!have_world || !group || group == MPI_GROUP_NULL || living(GROUP, HANDLE(group)))
        return;
    struct object *object = conceive(GROUP, HANDLE(group));
    if (object) {
        set_runs(&object->local, runs_of(group));
        bear(object);
    }
}

static const char *constructor_of(int combiner) {
    switch (combiner) {
    case MPI_COMBINER_CONTIGUOUS: return "contiguous";
    case MPI_COMBINER_VECTOR: return "vector";
    case MPI_COMBINER_HVECTOR: return "hvector";
    case MPI_COMBINER_INDEXED: return "indexed";
    case MPI_COMBINER_HINDEXED: return "hindexed";
    case MPI_COMBINER_INDEXED_BLOCK: return "indexed_block";
    case MPI_COMBINER_HINDEXED_BLOCK: return "hindexed_block";
    case MPI_COMBINER_STRUCT: return "struct";
    case MPI_COMBINER_SUBARRAY: return "subarray";
    case MPI_COMBINER_DARRAY: return "darray";
    case MPI_COMBINER_RESIZED: return "resized";
    default: return "derived";
    }
}

static int64_t learn_datatype(MPI_Datatype type) {
    char name[MPI_MAX_OBJECT_NAME] = "";
    MPI_Count size = 0;
    int length;
    /* Asking about no datatype would blame the error on the wrong call. */
    if (!type || type == MPI_DATATYPE_NULL)
        return 0;
    REAL(Type_size_x)(type, &size);
    struct object *object = conceive(DATATYPE, HANDLE(type));
    if (object) {
        REAL(Type_get_name)(type, name, &length);
        int combiner = describe_datatype(type).combiner;
        snprintf(object->name, NAME, "%.*s", NAME - 1, name[0] ? name : constructor_of(combiner));
        object->basics = basics_of(type);
        object->predefined = combiner == MPI_COMBINER_NAMED;
        object->size = size;
        if (checking)
            learn_extents(object, type, combiner);
        if (!LOAD(object->born)) /* another thread may have got here too */
            bear(object);
    }
    return size;
}

PER_THREAD struct memo last_type;

void look_up_datatype(MPI_Datatype type) {
    uint32_t generation = LOAD(pdbg_trace.generation);
    struct object *known = living(DATATYPE, HANDLE(type));
    last_type = (struct memo){HANDLE(type), 0, generation, .size = known ? known->size : learn_datatype(type)};
}

/* An object is buried first: once it is freed, another thread may get its handle. */
#define FREEING(name, Handle, sort)                                                                                    \
    WRAP(name, Handle *handle) {                                                                                       \
        if (handle && checking)                                                                                        \
            freed_handle(sort##_HANDLE, HANDLE(*handle));                                                              \
        if (handle)                                                                                                    \
            bury(sort, HANDLE(*handle));                                                                               \
        return REAL(name)(handle);                                                                                     \
    }

FREEING(Type_free, MPI_Datatype, DATATYPE)
FREEING(Group_free, MPI_Group, GROUP)

#define NAMING(function, Handle, sort)                                                                                 \
    WRAP(function, Handle handle, const char *name) {                                                                  \
        int result = REAL(function)(handle, name);                                                                     \
        if (result == MPI_SUCCESS)                                                                                     \
            set_name(sort, HANDLE(handle), name);                                                                      \
        return result;                                                                                                 \
    }

NAMING(Comm_set_name, MPI_Comm, COMM)
NAMING(Win_set_name, MPI_Win, WINDOW)
NAMING(Type_set_name, MPI_Datatype, DATATYPE)
