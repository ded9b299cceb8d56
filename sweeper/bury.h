/* Making the use of a dead object show. */
#ifndef NP_SWEEPER_BURY_H
#define NP_SWEEPER_BURY_H

#include "runtime/heap/block.h"

/* Scribbles over dead cells for the verifier, and poisons them for ASan. */
void np_bury(const neap_heap *heap, np_block_index index, const uint64_t *cells);

#endif
