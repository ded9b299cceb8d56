/* Connects the reducer to a heap. */
#ifndef NP_COLLECTOR_IDLE_H
#define NP_COLLECTOR_IDLE_H

#include "collector/cycle.h"
#include "collector/reducer.h"

/* Samples the program, for which it lets go of the lock, and asks the reducer. Leaves any
 * collection that it wants as a request, without summoning anyone, and sets reducer_due_ns. If it
 * wants a survey instead, the caller makes one and passes the result on. */
np_reducer_decision np_idle_look(neap_heap *heap) NP_HOLDS(np_collector_lock);
np_reducer_decision np_idle_surveyed(neap_heap *heap, np_reducer_decision decision,
                                     np_change_set changes) NP_HOLDS(np_collector_lock);
/* Has the reducer look again soon. */
void np_idle_wake(neap_heap *heap) NP_HOLDS(np_collector_lock);
void np_idle_note_cycle(const np_cycle *cycle) NP_HOLDS(np_collector_lock);

/* The cycle that NP_CHECK_WITH_FULL or NP_REDUCE_NOW asks for. */
np_plan np_idle_plan(const np_reducer_decision *decision);

#endif
