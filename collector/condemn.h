/* The first work of a cycle, done after its start pause: making white what it may free. */
#ifndef NP_COLLECTOR_CONDEMN_H
#define NP_COLLECTOR_CONDEMN_H

#include "runtime/heap/block.h"

/* `young` is the blocks that mutators took before the snapshot; it is left empty. Their new cells
 * become allocated. Returns the bytes of those. */
uint64_t np_condemn(neap_heap *heap, np_scope scope, np_block_list *young);
/* For a later round of a full collection: condemns just the new cells. */
uint64_t np_condemn_more(neap_heap *heap, np_block_list *young);

#endif
