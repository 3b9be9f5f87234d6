/* pdbg's tracing library keeps a record of the program's MPI calls in the rank's
 * own memory. This file is its layout, which ../layout.go mirrors. A change to
 * either needs a new FORMAT.
 *
 * The rank may be stopped and read at any instruction, so whatever says that a
 * row is valid is written last. */
#pragma once
#include <stdint.h>

enum {
    FORMAT = 7,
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
    MAKERS = 1 << 10,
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
    uint8_t kind, mode, flags, peeked; /* the program may know that a peeked request is over */
    int32_t partitions;
    int32_t peer, tag; /* the peer of a collective is its root, and its tag its operator */
    const char *name;
    const void *site, *stack, *buffer;
    uint64_t comm; /* or window */
    uint64_t type; /* or the group of an epoch */
    int64_t count, bytes;
    int64_t time;   /* of its start, in seconds; 0 if not taken */
    int64_t number; /* of a collective, or of the partitions that are ready; for the checks, a receive's serial */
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
#define LOCK_OF(target) (LOCK + (uint64_t)(uint32_t)(target))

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
    int64_t size;         /* of a datatype; of any other, the ranks that can be named on it */
    uint32_t basics, predefined; /* of a datatype */
    int64_t collectives;  /* started so far */
    int64_t last_use;     /* grows with each collective on any object */
    struct run *local, *remote; /* remote is NULL but in an inter-communicator */
    char name[NAME];
    struct call history[HISTORY];
    const void *callers[HISTORY][CALLERS]; /* the return addresses beyond each one's site, up to a NULL */
    /* The rest is the checks' own, and pdbg does not read it. */
    struct window_checks *window;
    struct {
        int64_t met, met_at; /* the serial and the number of its last blocking collective */
    } comm;
    struct {
        int64_t extent, first, span, is_array;
        struct layout *layout; /* the last that was needed */
    } datatype;
};

/* A receive from any source; see races.c. */
struct wildcard {
    const void *site;
    int64_t serial, collectives; /* those that had been started on its communicator */
    int32_t took, ignored_status;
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
    /* 1 more than the number of the collective since which the last send owed nothing to other ranks, or 0. */
    int64_t quiet_since;
    /* The last one posted, in a wildcard's envelope. In any other, one that came before its last receive. */
    struct wildcard wildcard;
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

enum handle_kind { COMM_HANDLE, WINDOW_HANDLE, DATATYPE_HANDLE, GROUP_HANDLE, OPERATOR_HANDLE, REQUEST_HANDLE };

/* A maker is a line that makes handles. Its node has its site, and their kind. */
struct maker {
    struct node node;
    const char *name;
    int64_t made, held;
};

enum notice_kind {
    NO_NOTICE, DISAGREED, SIDES_DIFFER, LEFT_OPEN, NOT_A_NUMBER, FAILED, SEND_CHANGED, OVERLAP, SAME_BUFFER, OVERRUN, FREED_RECEIVE,
    FREED_LATER,
    /* The rest are about arguments, and are taken back if MPI refuses the call. */
    SIDE_TO_SPARE, OUTSIDE_WINDOW, MIXED_EPOCHS, NO_EPOCH, FORBIDDEN,
};

/* A notice outlasts the objects that its call names. */
struct notice {
    uint32_t kind, basics;
    uint64_t identity;
    char home[NAME], type[NAME], text[NAME];
    int64_t amount, limit;
    int64_t target; /* the world rank of the peer */
    struct call call, other; /* the other has no name if there is none */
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
    struct table makers;
    char library[NAME];
    int64_t other_sent, other_received;
    uint32_t miscounted;     /* set once a message may be missing from the counts, or be there wrongly */
    uint32_t past_callbacks; /* set once MPI_Finalize has run all of the program's */
    uint8_t strict, checking, unused[2];
    uint32_t noticed;
    struct notice notices[NOTICES], last_error;
    struct exception exception;
};
