/* A full collection that the program drives a bounded step at a time. */
#ifndef NP_COLLECTOR_STEPPING_H
#define NP_COLLECTOR_STEPPING_H

#include <neap/neap.h>

/* neap_step, after np_begin_call. With threads the collection goes on between steps, and a step
 * helps to mark. Without, a step runs it, and suspends it once the time is up. */
bool np_step_collection(neap_mutator *mutator, uint64_t deadline_ns);

#endif
