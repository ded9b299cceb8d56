/* Each thread's mutators, one for each heap that it is attached to. */
#ifndef NP_API_CURRENT_H
#define NP_API_CURRENT_H

#include <neap/neap.h>

/* Before any thread attaches, and one caller at a time. `at_exit` is given the first mutator of a
 * thread that exits with any. Returns 0 or an errno value. */
int np_track_threads(void (*at_exit)(void *first));

/* The calling thread's, linked by next_in_thread. */
neap_mutator *np_thread_mutators(void);
/* Returns 0 or an errno value. */
int np_set_thread_mutators(neap_mutator *first);

#endif
