/* The process's heaps, which fork must bring to rest. */
#ifndef NP_API_PROCESS_H
#define NP_API_PROCESS_H

#include <neap/neap.h>

/* A heap's life, in this order. The first returns how many there are with this one, or 0 on
 * failure. The last ends the library's threads if none is left. */
size_t np_process_expect_heap(neap_error *error);
void np_process_add_heap(neap_heap *heap);
void np_process_remove_heap(neap_heap *heap);
void np_process_forget_heap(void);

#endif
