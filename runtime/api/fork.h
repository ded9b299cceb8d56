/* The handlers of fork. Every copy of the library in the process has its own, and whichever runs
 * first takes all copies through each stage together.
 *
 * If each saw only to itself, the first would lock liburcu while the second's threads still needed
 * it, and the second would lock it again. Two threads that forked at once would deadlock too: one
 * would wait for the first copy's lock as a running mutator of the second, whose world the other is
 * waiting to stop. */
#ifndef NP_API_FORK_H
#define NP_API_FORK_H

#include "runtime/os/copies.h"

/* Once. Returns 0 or an errno value. */
int np_hook_fork(const np_copy *this_copy);

#endif
