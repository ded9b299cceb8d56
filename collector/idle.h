/* Connects the reducer to a heap. The first two are called with the collector's lock held. */
#ifndef NP_COLLECTOR_IDLE_H
#define NP_COLLECTOR_IDLE_H

#include "collector/cycle.h"
#include "collector/reducer.h"

/* Samples the program, for which it lets go of the lock, and asks the reducer. Leaves what that
 * wants as a request, without summoning anyone, and sets reducer_due_ns. */
np_reducer_decision np_idle_look(neap_heap *heap);
void np_idle_note_cycle(const np_cycle *cycle);

/* The cycle that a decision other than NP_LEAVE_ALONE asks for. */
np_plan np_idle_plan(const np_reducer_decision *decision);

#endif
