/* The library's only global state: the heaps, which fork must bring to rest, and each thread's
 * mutators, which must be detached when it exits. */
#ifndef NP_API_PROCESS_H
#define NP_API_PROCESS_H

#include <neap/neap.h>

bool np_process_add_heap(neap_heap *heap, neap_error *error);
void np_process_remove_heap(neap_heap *heap);

/* The calling thread's, linked by next_in_thread. Some heap has been added. */
neap_mutator *np_thread_mutators(void);
/* Returns 0 or an errno value. */
int np_set_thread_mutators(neap_mutator *first);

#endif
