/* The process's heaps, which fork must bring to rest. */
#ifndef NP_API_PROCESS_H
#define NP_API_PROCESS_H

#include <neap/neap.h>

bool np_process_add_heap(neap_heap *heap, neap_error *error);
void np_process_remove_heap(neap_heap *heap);

#endif
