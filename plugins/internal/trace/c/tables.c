/* Sets the record up, and hands out its rows. */
#include "trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct record pdbg_trace = {.format = FORMAT, .call_size = sizeof(struct call), .thread_level = -1};
uint32_t request_buckets[1 << REQUEST_BITS], object_buckets[1 << OBJECT_BITS], envelope_buckets[1 << ENVELOPE_BITS];
int strict, checking;
int threaded = 1; /* until MPI_Init says otherwise, which a session never does */
PER_THREAD struct thread *own_thread;
struct thread unlisted;

static pthread_key_t thread_key;
static int have_thread_key;

void reserve(struct table *table, size_t row_size, size_t capacity) {
    void *rows = mmap(NULL, capacity * row_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (rows != MAP_FAILED)
        *table = (struct table){rows, 1};
}

static void retire(void *thread) {
    own_thread = NULL;
    STORE(((struct thread *)thread)->taken, 0);
}

static void set_up(void) {
    reserve(&pdbg_trace.threads, sizeof(struct thread), THREADS);
    reserve(&pdbg_trace.objects, sizeof(struct object), OBJECTS);
    reserve(&pdbg_trace.envelopes, sizeof(struct envelope), ENVELOPES);
    reserve(&pdbg_trace.unplaced, sizeof(struct call), UNPLACED);
    reserve(&pdbg_trace.requests, sizeof(struct request), REQUESTS);
    have_thread_key = pthread_key_create(&thread_key, retire) == 0;
}

void set_checking(int on) {
    const char *strict_sends = getenv("PDBG_STRICT_SENDS");
    pdbg_trace.checking = checking = on;
    pdbg_trace.strict = strict = on || (strict_sends && strcmp(strict_sends, "1") == 0);
}

/* PDBG_CHECK is the folder of a roll call, or 1 if the user vouches for all ranks. */
static __attribute__((constructor)) void read_settings(void) {
    const char *check = getenv("PDBG_CHECK");
    set_checking(check && (check[0] == '/' || strcmp(check, "1") == 0));
}

/* Returns the index of a new row, or 0. */
static uint32_t take(struct table *table, size_t capacity) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    uint64_t i = LOAD(table->used);
    do {
        if (!table->rows || i == capacity)
            return 0;
    } while (!__atomic_compare_exchange_n(&table->used, &i, i + 1, 1, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    return (uint32_t)i;
}

void *add_row(struct shape s, uint64_t handle, uint64_t part) {
    uint32_t i = take(s.table, s.capacity), *head = bucket(s, handle, part);
    if (!i)
        return NULL;
    struct node *node = (struct node *)((char *)s.table->rows + i * s.row_size), *rival;
    *node = (struct node){.handle = handle, .part = part, .next = LOAD(*head)};
    do {
        if ((rival = find_row(s, handle, part)))
            return rival; /* and this row stays unused */
    } while (!__atomic_compare_exchange_n(head, &node->next, i, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    return node;
}

/* Takes the row of a thread that has ended, or else a new one. */
static struct thread *take_thread(void) {
    struct table *table = &pdbg_trace.threads;
    for (uint64_t i = 1; i < LOAD(table->used) || take(table, THREADS); i++) {
        struct thread *thread = (struct thread *)table->rows + i;
        if (!__atomic_exchange_n(&thread->taken, 1, __ATOMIC_ACQUIRE))
            return thread;
    }
    return NULL;
}

struct thread *enrol(void) {
    if (!(own_thread = take_thread())) {
        pdbg_trace.dropped = 1;
        own_thread = &unlisted;
    } else if (have_thread_key) {
        pthread_setspecific(thread_key, own_thread);
    }
    return own_thread;
}
