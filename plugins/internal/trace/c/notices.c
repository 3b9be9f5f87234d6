/* Keeps what the library notices that may be a mistake of the program's. */
#include "trace.h"

#include <math.h>
#include <stdio.h>

static void fill(struct notice *row, enum notice_kind kind, const struct call *call, struct particulars p) {
    const struct object *home = find_row(OBJECT_TABLE, call->comm, call->flags & ON_WINDOW ? WINDOW : COMM);
    const struct object *type = call->kind == EPOCH ? NULL : living(DATATYPE, call->type);
    STORE(row->kind, NO_NOTICE);
    row->call = *call;
    row->identity = home ? home->identity : 0;
    row->basics = type ? type->basics : UNTYPED;
    snprintf(row->home, NAME, "%s", home ? home->name : "");
    snprintf(row->type, NAME, "%s", type ? type->name : "");
    snprintf(row->text, NAME, "%s", p.text ? p.text : "");
    row->amount = p.amount;
    row->limit = p.limit;
    row->target = home ? world_rank(home, call->peer) : NOBODY;
    row->other = p.other ? *p.other : (struct call){0};
    STORE(row->kind, kind);
}

void notice_with(enum notice_kind kind, const struct call *call, struct particulars p) {
    for (uint32_t i = 0; i < LOAD(pdbg_trace.noticed) && i < NOTICES; i++)
        if (pdbg_trace.notices[i].kind == kind && pdbg_trace.notices[i].call.site == call->site &&
            pdbg_trace.notices[i].call.name == call->name)
            return;
    if (LOAD(pdbg_trace.noticed) >= NOTICES)
        return;
    uint32_t i = __atomic_fetch_add(&pdbg_trace.noticed, 1, __ATOMIC_ACQ_REL);
    if (i < NOTICES)
        fill(&pdbg_trace.notices[i], kind, call, p);
}

void notice(enum notice_kind kind, const struct call *call, const char *text) { notice_with(kind, call, (struct particulars){.text = text}); }

void retract(const struct call *call) {
    for (uint32_t i = 0; i < LOAD(pdbg_trace.noticed) && i < NOTICES; i++) {
        struct notice *row = &pdbg_trace.notices[i];
        int is_about_arguments = row->kind >= SIDE_TO_SPARE || (row->kind == SIDES_DIFFER && call->kind == WINDOW_CALL);
        if (is_about_arguments && row->call.site == call->site && row->call.name == call->name) {
            STORE(row->kind, NO_NOTICE);
            __atomic_compare_exchange_n(&pdbg_trace.noticed, &(uint32_t){i + 1}, i, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
        }
    }
}

void failed(const struct call *call, int result) {
    int class = result;
    char text[NAME];
    pdbg_trace.miscounted = 1; /* it may or may not have done its part */
    REAL(Error_class)(result, &class);
    snprintf(text, NAME, "%d", class);
    fill(&pdbg_trace.last_error, FAILED, call, (struct particulars){.text = text});
    retract(call);
}

/* Only the start of the input is looked at. */
void look_for_nan(const struct call *call, const void *input) {
    static int found;
    union {
        float singles[256];
        double doubles[128];
    } copy;
    const struct object *type = found ? NULL : living(DATATYPE, call->type);
    if (!type || (type->basics != BASIC(REAL_NUMBER, 2) && type->basics != BASIC(REAL_NUMBER, 3)) || !type->predefined || call->bytes <= 0)
        return;
    size_t size = read_memory(&copy, (uintptr_t)input, (size_t)call->bytes < sizeof copy ? (size_t)call->bytes : sizeof copy);
    for (size_t i = 0; i < size / (size_t)type->size && !found; i++)
        found = type->size == sizeof(float) ? isnan(copy.singles[i]) : isnan(copy.doubles[i]);
    if (found)
        notice(NOT_A_NUMBER, call, "");
}
