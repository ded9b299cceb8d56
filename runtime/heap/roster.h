/* Which mutators a heap has, and what each owes to the last pause.
 *
 * A pause does nothing for any one mutator. It only declares a *duty*, such as handing over the
 * roots, which is done after resume: by the mutator's own thread before it runs on, or by whoever
 * posted the pause if that gets there first, and takes the mutator into *custody*. Until then the
 * thread has not run, so its runs and roots are just as they were in the pause.
 *
 * There are two duties. A *snapshot's* falls on the mutators that have run since the one before,
 * and is done before the next pause. A *roll call's* falls on all of them, and edens may come and
 * go before the last has answered. The lists are kept so that declaring either is a splice.
 *
 * One that detaches stays enrolled with its runs open, and the next to attach carries on with them.
 * Otherwise a thread that attaches for each callback would take a block for every object. */
#ifndef NP_HEAP_ROSTER_H
#define NP_HEAP_ROSTER_H

#include "runtime/heap/mutator.h"

extern np_role np_world_lock;

typedef struct np_stopped_world np_stopped_world;

typedef enum {
  NP_AWAKE,  /* running, summoned, or blocked unnoticed. Empty in a pause */
  NP_RECENT, /* has run since the last snapshot. Those with uncounted runs come first */
  NP_IDLE,
  NP_OWING_SNAPSHOT,
  NP_OWING_ROLL_CALL, /* and nothing else */
  NP_ROSTER_LISTS
} np_roster_list;

/* Several threads may be in `perform` at once, each for another mutator. */
typedef struct {
  void (*perform)(void *context, neap_mutator *mutator);
  void *context;
} np_duty;

/* Under the world's lock. */
typedef struct {
  np_roster_link lists[NP_ROSTER_LISTS];
  _Atomic size_t awake_count; /* also read without it */
  _Atomic bool has_uncounted; /* likewise: a recent mutator has uncounted runs */
  size_t stack_bytes;         /* about how much C stack is in use by those that are not awake */
  neap_mutator *detached;     /* a stack of those that are recent */
  neap_mutator *spent;        /* a stack of those that could not be freed: see halting.h */
  np_duty snapshot, roll_call;
  uint64_t roll_calls;
  size_t self_serving; /* mutators that have claimed their duties and not finished them */
  _Atomic uint64_t services;
  np_condition served;
} np_roster;

void np_roster_init(np_roster *roster);

/* The one after `mutator` in the list, or its first for NULL. NULL at the end. */
neap_mutator *np_roster_next(const np_roster *roster, np_roster_list list,
                             const neap_mutator *mutator);
#define NP_EACH_IN(roster, list, each)                                                             \
  for (neap_mutator * (each) = NULL; ((each) = np_roster_next(roster, list, each));)

static inline bool np_is_detached(const neap_mutator *mutator) {
  return NP_GET(mutator->state) == NP_DETACHED;
}

/* Any one that is attached, or NULL. */
const neap_mutator *np_roster_any_attached(const np_roster *roster) NP_HOLDS(np_world_lock);

/* ---- For runtime/heap/world.c ---- */

/* Enrols a mutator that has allocated nothing, as resting. Returns another to free, or NULL. */
neap_mutator *np_roster_join(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* For an awake mutator that has just got a state beyond NP_BLOCKED. One that is detached and has
 * nothing to leave is freed. */
void np_roster_stand_down(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* Keeps the mutator's duties for its own thread, if it has any. It is not in custody. */
void np_roster_claim(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* Claims too. If the mutator then `serves_itself`, that must come next. */
void np_roster_wake(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* Lets go of the lock meanwhile. */
void np_roster_serve_self(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* For one that is neither awake nor in custody. */
void np_roster_serve_now(neap_mutator *mutator) NP_HOLDS(np_world_lock);
/* Lets go of the lock until some mutator's duties are done, or for less. */
void np_roster_await_service(neap_heap *heap) NP_HOLDS(np_world_lock);
/* Brings the heap's counters up to date with all that are not awake, and owe no snapshot. */
void np_roster_count(np_roster *roster) NP_HOLDS(np_world_lock);

/* ---- For whoever has the turn ---- */

/* Just before posting a snapshot's pause: has that duty fall even on those that have not run. */
void np_roster_recall_idle(neap_heap *heap) NP_HOLDS(np_world_lock);

/* The next three are for a pause that reads the roots. */

/* Just after the epoch has moved on. */
void np_roster_declare_snapshot(const np_stopped_world *stopped, np_duty duty);
/* After that, if the pause does both. The last roll call has been answered. */
void np_roster_declare_roll_call(const np_stopped_world *stopped, np_duty duty);
/* Does the declared duties at once: the snapshot's even for those that have not run, if
 * `has_snapshot`. */
void np_roster_serve_all(const np_stopped_world *stopped, bool has_snapshot);
/* Outside a pause: does the duties of one mutator in an owing list. If there is none, waits for
 * those that serve themselves and returns false. */
bool np_roster_serve_next(neap_heap *heap, np_roster_list owing);

/* In a forked child, before the thaw. Detaches the mutators of all other threads,
 * having passed each to `give_up_work`. */
void np_roster_drop_others(neap_heap *heap, void (*give_up_work)(neap_mutator *))
    NP_HOLDS(np_world_lock);
/* With no thread attached and no duty left: frees the detached, and returns their young blocks. */
np_block_list np_roster_dissolve(neap_heap *heap);

#endif
