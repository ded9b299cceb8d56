#ifndef NP_API_STACKS_H
#define NP_API_STACKS_H

#include <neap/neap.h>

/* For a mutator that is leaving: suspends its value stacks, and its coroutine with no frames. */
void np_stacks_abandon(neap_mutator *mutator);

#endif
