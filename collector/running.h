/* Choosing the next cycle, and taking it through its phases. For whoever has the turn. */
#ifndef NP_COLLECTOR_RUNNING_H
#define NP_COLLECTOR_RUNNING_H

#include "collector/cycle.h"

/* Merges the requests and the pacer's verdict. The cause is NULL if no cycle is wanted. Only an
 * eden can be `nested` in a full collection. Asking needs no turn. */
np_plan np_choose_plan(neap_heap *heap, bool nested) NP_HOLDS(np_collector_lock);
/* Sets up a cycle for that plan. False if none is wanted. */
bool np_accept_plan(neap_heap *heap, bool nested, np_cycle *cycle) NP_HOLDS(np_collector_lock);

/* A full collection can stop in the middle of its marking, and any thread can go on with it. */
typedef enum {
  NP_ENDED,
  NP_SUSPENDED, /* the caller passes the turn on: see np_cycle_should_suspend */
  NP_MADE_WAY   /* the caller keeps the turn, and gives up its thread */
} np_outcome;

/* For a thread that is not a running mutator. */
np_outcome np_run_cycle(np_cycle *cycle);
/* Once the heap has no mutator and no job. */
void np_finish_open_cycle(neap_heap *heap);

/* A pause's action, whose context is a cycle that has taken its first step: takes all the others
 * but the last. */
void np_run_stopped(const np_stopped_world *stopped, void *context);
/* Takes the last step, and honours the tickets. */
void np_conclude(np_cycle *cycle);

#endif
