/* Who runs which cycle, and when.
 *
 * Requests and the pacer's verdict are merged into a plan when the *turn* is free. The turn is a
 * fair lock that a cycle, a fork and a snapshot of the heap each need. As a rule the heap's job in
 * the collectors' lane runs every cycle: see job.h. Without threads, whoever finds a cycle wanted
 * posts a pause that is nearly the whole cycle, and the thread that conducts the pause finishes the
 * cycle after resume.
 */
#ifndef NP_COLLECTOR_SCHEDULE_H
#define NP_COLLECTOR_SCHEDULE_H

#include "collector/collector.h"

/* Any thread, holding no lock. Returns a ticket, which is honoured once a cycle that covers the
 * request, and was accepted after this call, has finished. */
uint64_t np_request(neap_heap *heap, np_plan request);
/* The same, for the blocks that destructors have emptied since their cycle. */
void np_request_tidying(neap_heap *heap);
/* For when a cycle may be wanted. */
void np_summon(neap_heap *heap) NP_UNLOCKS(np_collector_lock);
/* The same, with no lock held. A forked child has no collector until then. */
void np_lock_and_summon(neap_heap *heap);

/* A safepoint. Requests a cycle and, unless the mutator is deferring, waits blocked until it is
 * swept and its destructors have run. Beyond NP_GIVE_SURPLUS it also waits until the memory is
 * back. */
void np_collect(neap_mutator *mutator, np_plan request);

/* For one of the program's threads, blocked: np_wait for `progress`. It may conduct a pause
 * instead: see runtime/heap/halting.h. */
bool np_wait_for_collector(neap_heap *heap, uint64_t deadline_ns) NP_HOLDS(np_collector_lock);

/* Waits for the cycle under way, and keeps the next from starting. A mutator must be blocked to
 * take the turn, since that cycle needs pauses. The holder may post pauses of its own. */
void np_take_turn(neap_heap *heap);
/* The same, but a full collection that is marking is *suspended* rather than waited for. Parent and
 * child each go on with it when they next have a collector. */
void np_take_turn_for_fork(neap_heap *heap);
void np_end_turn(neap_heap *heap);

/* The same, but leaves it to the caller to see to what is wanted next. */
void np_pass_turn(neap_heap *heap) NP_HOLDS(np_collector_lock);

/* For a running mutator. From now on no cycle starts or looks at the roots, even on request, and
 * nobody waits long for one. */
void np_forbid_collection(neap_heap *heap);
void np_allow_collection(neap_heap *heap);

void np_start_watching_the_clock(neap_heap *heap);

/* Starts the reducer's timer, which a heap does without until it has a cycle, has allocated enough
 * to be worth one, or holds something whose death the program can see. */
static inline void np_watch_the_clock(neap_heap *heap) {
  if (!NP_GET(heap->collector->watches_clock))
    np_start_watching_the_clock(heap);
}

#endif
