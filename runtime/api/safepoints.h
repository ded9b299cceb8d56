/* Polling, for the library's own calls. */
#ifndef NP_API_SAFEPOINTS_H
#define NP_API_SAFEPOINTS_H

#include "runtime/heap/mutator.h"

/* neap_safepoint, after np_begin_call. */
void np_poll(neap_mutator *mutator);
/* For np_capture: polls, and returns the mutator. */
void *np_safepoint_body(const np_call *call);

#endif
