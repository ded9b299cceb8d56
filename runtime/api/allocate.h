/* Allocation for the library's own calls. */
#ifndef NP_API_ALLOCATE_H
#define NP_API_ALLOCATE_H

#include <neap/neap.h>

/* neap_alloc_array, after np_begin_call. */
void *np_allocate(neap_mutator *mutator, const neap_type *type, size_t count);

#endif
