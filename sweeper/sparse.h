/* Releasing the free pages inside blocks that still hold objects. */
#ifndef NP_SWEEPER_SPARSE_H
#define NP_SWEEPER_SPARSE_H

#include "runtime/heap/block.h"

/* The releaser's step: deals with some blocks from `cursor` on, and moves that past them. False
 * once it has reached the end. */
bool np_sparse_trim(neap_heap *heap, np_block_index *cursor);

#endif
