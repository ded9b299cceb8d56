/* Who runs which cycle, and when.
 *
 * With a collector thread, that thread runs them all. Without one, whoever finds a cycle wanted
 * posts a pause that is the whole cycle, and the thread that conducts it concludes it after resume.
 */
#ifndef NP_COLLECTOR_CONTROL_H
#define NP_COLLECTOR_CONTROL_H

#include "collector/cycle.h"

/* Any thread, holding no lock. `cause` is a static string. Returns a ticket, which is honoured once
 * a cycle of at least that level, begun after this call, has finished. */
uint64_t np_request(neap_heap *heap, np_level level, const char *cause);
/* With the collector's lock held, when a cycle may be wanted. Unlocks. */
void np_summon(neap_heap *heap);

/* A safepoint. Requests a cycle and, unless the mutator is deferring, waits blocked until it is
 * swept. From NP_LEVEL_EXHAUSTED on, also until its blocks are pooled, and for NP_LEVEL_REDUCE
 * released. */
void np_collect(neap_mutator *mutator, np_level level, const char *cause);

/* Waits for the cycle under way, and keeps the next from starting. A mutator must be blocked to
 * take the turn, since that cycle needs pauses. The holder may post pauses of its own. */
void np_take_turn(neap_heap *heap);
void np_end_turn(neap_heap *heap);

/* With the collector's lock held: starts its thread. */
bool np_collector_start(neap_heap *heap, neap_error *error);
/* For a full collection that is marking: runs an eden if one is wanted. */
void np_serve_nested_eden(neap_heap *heap);

#endif
