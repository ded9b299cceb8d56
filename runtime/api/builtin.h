/* Allocating the library's own objects. */
#ifndef NP_API_BUILTIN_H
#define NP_API_BUILTIN_H

#include "runtime/heap/heap.h"

/* A safepoint, across which the two words are roots even if the C stack is not. */
void *np_allocate_builtin(neap_mutator *mutator, np_builtin_type which, size_t count,
                          uint64_t first, uint64_t second);

#endif
