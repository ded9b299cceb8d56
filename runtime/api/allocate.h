/* Allocation for the library's own calls. */
#ifndef NP_API_ALLOCATE_H
#define NP_API_ALLOCATE_H

#include "runtime/heap/block.h"

/* neap_alloc_array, after np_begin_call. */
void *np_allocate(neap_mutator *mutator, const neap_type *type, size_t count);
/* For an array in that span, which the caller holds and whose cell is too small for `count`.
 * Returns the array itself if it could be made longer, and otherwise is np_allocate. */
void *np_extend_or_allocate(neap_mutator *mutator, np_block_index index, size_t count);

#endif
