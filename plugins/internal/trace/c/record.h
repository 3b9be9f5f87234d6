/* pdbg's tracing library keeps a record of the program's MPI calls in the rank's
 * own memory. This file is its layout, which ../layout.go mirrors. A change to
 * either needs a new FORMAT.
 *
 * The rank may be stopped and read at any instruction, so whatever says that a
 * row is valid is written last. */
#pragma once
#include <stdint.h>

enum {
    FORMAT = 6,
    REQUESTS = 1 << 20,
    OBJECTS = 1 << 14,
    ENVELOPES = 1 << 10,
    THREADS = 1 << 12,
    UNPLACED = 1 << 12,
    RECENT = 16,
    HISTORY = 4,
    CALLERS = 12,
    NAME = 64,
    NOTICES = 32,
};

enum kind { NO_KIND, SEND, RECEIVE, PROBE, COLLECTIVE, WINDOW_CALL, EPOCH, MESSAGE };
enum mode { NO_MODE, STANDARD, SYNCHRONOUS, BUFFERED, READY };
enum flag { PERSISTENT = 1, PAIRED = 2, MATCHED = 4, CANCELLING = 8, EXCLUSIVE = 16, OPENING = 32, ON_WINDOW = 64, UNSTARTED = 128 };
enum { ANY = -1, NOBODY = -2, MYSELF = -3 }; /* as a peer or root; ANY as a tag too */

/* A call's state is a status, plus TURN for each use of its row. */
enum { UNUSED, WRITING, LIVE, DONE, STATUS = 3, TURN = 4 };

struct call {
    uint32_t state;
    uint32_t generation; /* tells which objects its handles stood for */
    uint8_t kind, mode, flags, unused;
    int32_t partitions;
    int32_t peer, tag; /* the peer of a collective is its root, and its tag its operator */
    const char *name;
    const void *site, *stack, *buffer;
    uint64_t comm; /* or window */
    uint64_t type; /* or the group of an epoch */
    int64_t count, bytes;
    int64_t time;   /* of its start, in seconds; 0 if not taken */
    int64_t number; /* of a collective, or of the partitions that are ready */
};

/* Rows start with a node. They are never removed, so no table needs a lock;
 * MPI uses its handles again, so the tables stay small. */
struct node {
    uint64_t handle, part;
    uint32_t next, unused;
};

/* Row 0 is no row. */
struct table {
    void *rows;
    uint64_t used;
};

/* The parts of the table of requests. LOCK is followed by one for each target. */
enum { REQUEST, SECOND_HALF, PROBED, FENCE, LOCK_ALL, ACCESS, EXPOSURE, UNFENCED, LOCK };

struct request {
    struct node node;
    struct call call;
};

/* A group is a series of runs of world ranks, which ends with an empty one. */
struct run {
    int32_t first, stride, length;
};

/* A set of basic types has a bit for each kind and width, the logarithm of its size. */
enum basic_kind { INTEGER, UNSIGNED_INTEGER, REAL_NUMBER, COMPLEX_NUMBER, LOGICAL, WIDTHS = 6 };
#define BASIC(kind, width) (1u << ((kind) * WIDTHS + (width)))
#define UNTYPED (1u << 31) /* bytes, or whatever is not known */

enum sort { COMM, WINDOW, DATATYPE, GROUP };

struct object {
    struct node node;     /* its part is the sort */
    uint32_t born, died;  /* generations; 0 for not yet */
    uint64_t identity;    /* the same on all members */
    int64_t size;         /* of a datatype */
    uint32_t basics, predefined; /* likewise */
    int64_t collectives;  /* started so far */
    int64_t last_use;     /* grows with each collective on any object */
    struct run *local, *remote; /* remote is NULL but in an inter-communicator */
    char name[NAME];
    struct call history[HISTORY];
    const void *callers[HISTORY][CALLERS]; /* the return addresses beyond each one's site, up to a NULL */
};

/* An envelope's handle is its communicator's identity, and its part its peer and tag. */
struct envelope {
    struct node node;
    int64_t sent, received;
    int32_t world_peer, tag;
    const void *site; /* of the last send */
    int64_t bytes;
    /* With the checks, the basic types received and sent, and the last call to add one. */
    struct typed {
        uint32_t basics, unused;
        const void *site;
    } typed[2];
};

/* A claim is a request that a wait or a test was given. */
struct claim {
    uint32_t row, state;
};
#define UNKNOWN_ROW UINT32_MAX

struct thread {
    uint64_t taken;
    uint64_t moves; /* grows when a request or MPI_Send starts */
    uint64_t next;  /* in recent; it grows with all else */
    struct claim *claims;
    int64_t claim_count;
    const void *claim_stack;
    void *scratch;
    uint64_t scratch_size;
    /* A blocking call is live here, and stays when it is done. */
    struct call recent[RECENT];
    /* Most calls of MPI_Send are live here instead, and join them when done. */
    struct call sending;
    int64_t sending_size; /* of its datatype */
} __attribute__((aligned(64)));

enum notice_kind { NO_NOTICE, DISAGREED, SIDES_DIFFER, LEFT_OPEN, NOT_A_NUMBER, FAILED };

/* A notice outlasts the objects that its call names. */
struct notice {
    uint32_t kind, basics;
    uint64_t identity;
    char home[NAME], type[NAME], text[NAME];
    struct call call;
};

struct exception {
    char type[NAME], file[NAME], line[16], message[4 * NAME];
};

enum phase { BEFORE_INIT, INITIALIZING, INITIALIZED, FINALIZING, FINALIZED };

struct record {
    uint32_t format, call_size;
    uint32_t phase, generation;
    int32_t thread_level; /* 0 to 3, or -1 */
    uint32_t dropped;     /* set once a table was full */
    int64_t rank;
    struct table requests, objects, envelopes, threads;
    /* A ring of the sends that go on without a request; used counts them all. */
    struct table unplaced;
    char library[NAME];
    int64_t other_sent, other_received;
    uint32_t miscounted;     /* set once a message may be missing from the counts, or be there wrongly */
    uint32_t past_callbacks; /* set once MPI_Finalize has run all of the program's */
    uint8_t strict, checking, unused[2];
    uint32_t noticed;
    struct notice notices[NOTICES], last_error;
    struct exception exception;
};
