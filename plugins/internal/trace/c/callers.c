/* Finds the functions by which the program has come to a collective.
 *
 * Unwinding takes microseconds, so each chain is remembered with the places on the stack that
 * hold its return addresses. If they hold the same at a later call, the chain is the same. */
#include "trace.h"

#include <dlfcn.h>
#include <string.h>
#include <unwind.h>

enum { SET_BITS = 7, WAYS = 8, MOST_INNER_FRAMES = 24, MOST_SAVED_WORDS = 64 };

struct chain {
    const void *site, *stack;
    const void *const *slots[CALLERS];
    const void *callers[CALLERS], *held[CALLERS];
};

static struct set {
    char busy;
    unsigned next;
    struct chain ways[WAYS];
} sets[1 << SET_BITS];

/* The unwinder is loaded late, and not linked, so that a program that brings its own keeps that. */
static __typeof__(_Unwind_Backtrace) *unwind;
static __typeof__(_Unwind_GetIP) *address_in;
static __typeof__(_Unwind_GetCFA) *stack_in;

void load_unwinder(void) {
    void *library = dlopen("libgcc_s.so.1", RTLD_LAZY);
    if (library && (address_in = dlsym(library, "_Unwind_GetIP")) && (stack_in = dlsym(library, "_Unwind_GetCFA")))
        unwind = dlsym(library, "_Unwind_Backtrace");
}

struct walk {
    struct chain *chain;
    int found; /* negative until the site has been passed */
    const void *const *below;
};

/* On arm64 the high bits of a saved return address may hold its signature. */
static int is_return_to(const void *word, const void *address) { return ((HANDLE(word) ^ HANDLE(address)) << 16) == 0; }

/* A return address is at the top of the callee's frame on x86-64, and near its bottom on arm64. */
static const void *const *slot_of(const void *address, const void *const *bottom, const void *const *top) {
    if (is_return_to(top[-1], address))
        return top - 1;
    for (int i = 0; i < MOST_SAVED_WORDS && bottom + i < top; i++)
        if (is_return_to(bottom[i], address))
            return bottom + i;
    return NULL;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *argument) {
    struct walk *w = argument;
    const void *address = (const void *)address_in(frame), *const *top = (const void *const *)stack_in(frame), *const *bottom = w->below;
    w->below = top;
    if (w->found < 0) {
        if (address != w->chain->site)
            return ++w->found < 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
        w->found = 0;
        return _URC_NO_REASON;
    }
    if (!address || !(w->chain->slots[w->found] = slot_of(address, bottom, top)))
        return _URC_END_OF_STACK;
    w->chain->held[w->found] = *w->chain->slots[w->found];
    w->chain->callers[w->found++] = address;
    return w->found < CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Each slot is read only once those before it have shown that its frame is there. */
static int holds(const struct chain *chain, struct origin origin) {
    if (chain->site != origin.site || chain->stack != origin.stack)
        return 0;
    for (int i = 0; i < CALLERS && chain->slots[i]; i++)
        if (*chain->slots[i] != chain->held[i])
            return 0;
    return 1;
}

void find_callers(struct origin origin, const void *callers[CALLERS]) {
    struct set *set = &sets[mix(HANDLE(origin.site), HANDLE(origin.stack)) >> (64 - SET_BITS)];
    if (!unwind || (threaded && __atomic_test_and_set(&set->busy, __ATOMIC_ACQUIRE))) {
        memset(callers, 0, CALLERS * sizeof *callers);
        return;
    }
    struct chain *chain = set->ways;
    while (chain < set->ways + WAYS && !holds(chain, origin))
        chain++;
    if (chain == set->ways + WAYS) {
        chain = &set->ways[set->next++ % WAYS];
        *chain = (struct chain){.site = origin.site, .stack = origin.stack};
        unwind(visit, &(struct walk){chain, -MOST_INNER_FRAMES, NULL});
    }
    memcpy(callers, chain->callers, sizeof chain->callers);
    __atomic_clear(&set->busy, __ATOMIC_RELEASE);
}
