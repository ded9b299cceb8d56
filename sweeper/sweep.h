/* Sweeping is bitmap arithmetic: it touches no object. */
#ifndef NP_SWEEPER_SWEEP_H
#define NP_SWEEPER_SWEEP_H

#include "runtime/heap/block.h"

/* Frees what is still white, or dooms it if it has a destructor, and leaves nothing condemned.
 * Returns the bytes found dead. For whoever runs the cycle. */
uint64_t np_sweep(neap_heap *heap, np_scope scope);

#endif
