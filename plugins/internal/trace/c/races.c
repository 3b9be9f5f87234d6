/* Keeps what pdbg needs to tell that a wildcard could have taken the message of a later receive.
 *
 * It could if the message was not caused by anything that the receiver did after posting the
 * wildcard. Messages carry no clocks, so that is known only where:
 *
 * - the sender had heard from no rank but the receiver since a collective on the communicator,
 * - the receiver posted the wildcard after that collective,
 * - and it sent the sender nothing from then until it had the message.
 *
 * Each end notes its part in the envelope, for the last message. A call's serial is its place
 * in the order of the rank's calls, so a rank that calls MPI from two threads notes nothing. */
#include "checks.h"

enum { PEER_SLOTS = 1024 };

static int64_t serial, last_forgetting, last_wildcard;
/* The latest news, and the latest from any other source. */
static struct {
    int64_t serial;
    int source;
} heard[2];
/* Peers that share a slot only hide races. */
static int64_t last_send_to[PEER_SLOTS];

static int is_alone(void) { return pdbg_trace.threads.used <= 2; }

static void hear_from(int source) {
    if (source != heard[0].source)
        heard[1] = heard[0];
    heard[0].serial = ++serial;
    heard[0].source = source;
}

void hear_from_anyone(void) { hear_from(ANY); }

int has_heard_since(const struct call *receive) { return heard[0].serial > receive->number; }

void forget_wildcards(void) {
    hear_from_anyone();
    last_forgetting = serial;
}

void meet_members(struct object *comm) {
    hear_from_anyone();
    comm->comm.met = serial;
    comm->comm.met_at = comm->collectives;
}

void note_send(struct envelope *e, const struct call *send) {
    const struct object *comm = living(COMM, send->comm);
    int64_t from_others = heard[heard[0].source == e->world_peer].serial;
    e->quiet_since = comm && from_others <= comm->comm.met && is_alone() && !has_windows() ? comm->comm.met_at + 1 : 0;
    last_send_to[(unsigned)e->world_peer % PEER_SLOTS] = ++serial;
    if (send->mode == SYNCHRONOUS) /* its end tells that the receiver has come to it */
        hear_from_anyone();
}

static struct envelope *envelope_for(const struct object *comm, int peer, int tag) {
    return find_row(ENVELOPE_TABLE, comm->identity, peer_and_tag(&(struct call){.peer = peer, .tag = tag}));
}

void post_receive(struct call *receive) {
    const struct object *comm = receive->peer == ANY ? living(COMM, receive->comm) : NULL;
    struct envelope *e = comm ? envelope_for(comm, ANY, receive->tag) : NULL;
    if (receive->partitions)
        return;
    receive->number = ++serial;
    if (e)
        e->wildcard = (struct wildcard){receive->site, last_wildcard = serial, comm->collectives, NOBODY, 0};
}

/* Returns the latest wildcard that fits the envelope of a receive, or NULL. */
static const struct wildcard *rival_of(const struct object *comm, const struct call *receive) {
    const struct envelope *tagged = envelope_for(comm, ANY, receive->tag), *any = envelope_for(comm, ANY, ANY);
    if (!tagged || (any && any->wildcard.serial > tagged->wildcard.serial))
        tagged = any;
    return tagged ? &tagged->wildcard : NULL;
}

void finish_receive(const struct call *receive, const MPI_Status *status, int ignored) {
    const struct object *comm = living(COMM, receive->comm);
    int wild = is_wild(receive), peer = wild && status ? status->MPI_SOURCE : receive->peer;
    if (receive->peer == NOBODY)
        return;
    int source = comm && peer >= 0 ? world_rank(comm, peer) : ANY;
    hear_from(source);
    if (!last_wildcard || source < 0 || (wild && !status))
        return;
    /* A wildcard is not yet counted under the envelope that it got, so that may have no row. */
    struct envelope *e = envelope_for(comm, peer, wild ? status->MPI_TAG : receive->tag);
    if (e)
        e->wildcard.site = NULL;
    if (receive->peer == ANY) {
        struct envelope *own = envelope_for(comm, ANY, receive->tag);
        if (own && own->wildcard.serial == receive->number)
            own->wildcard.took = source, own->wildcard.ignored_status = ignored;
        return;
    }
    const struct wildcard *w = wild || !e ? NULL : rival_of(comm, receive);
    if (w && w->took >= 0 && w->took != source && source != pdbg_trace.rank && w->serial < receive->number && w->serial > last_forgetting &&
        w->serial > last_send_to[(unsigned)source % PEER_SLOTS] && !(receive->flags & MATCHED) && is_alone()) {
        e->wildcard = *w;
        e->typed[0].site = receive->site;
    }
}
