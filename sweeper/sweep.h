/* Sweeping is bitmap arithmetic: it touches no object. */
#ifndef NP_SWEEPER_SWEEP_H
#define NP_SWEEPER_SWEEP_H

#include "runtime/heap/block.h"

/* Frees what is still white, or dooms it if it has a destructor, and leaves nothing condemned.
 * That is for the spans from `first` up to `end`. Returns the bytes found dead. */
uint64_t np_sweep(neap_heap *heap, np_scope scope, np_block_index first, np_block_index end);

#endif
