/* Each thread's mutators, and the end of one. */
#ifndef NP_API_THREADS_H
#define NP_API_THREADS_H

#include "runtime/heap/mutator.h"

/* Hands its blocks to `young`, and its logs, handles and stacks to the heap. */
void np_mutator_give_up_work(neap_mutator *mutator, np_block_list *young);
void np_mutator_free(neap_mutator *mutator);

/* Before any thread attaches, and one caller at a time. Returns 0 or an errno value. */
int np_hook_thread_exit(void);
/* The calling thread's, linked by next_in_thread. */
neap_mutator *np_thread_mutators(void);

#endif
