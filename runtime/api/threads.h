/* The end of a mutator. */
#ifndef NP_API_THREADS_H
#define NP_API_THREADS_H

#include "runtime/heap/mutator.h"

/* Hands its counts, log, handles and stacks to the heap. */
void np_mutator_give_up_work(neap_mutator *mutator);

/* For np_track_threads: detaches it, whatever it was in the middle of. */
void np_detach_at_exit(neap_mutator *mutator);

#endif
