/* A dead cell with a destructor is doomed: neither allocated nor free. Its block is not empty while
 * it has such cells, so it cannot be retired, but mutators may use the rest of it. */
#ifndef NP_SWEEPER_DESTRUCTORS_H
#define NP_SWEEPER_DESTRUCTORS_H

#include "runtime/heap/block.h"

/* With the directory's lock held. The destroyer must be poked afterwards, outside any pause. */
void np_doom(neap_heap *heap, np_block_index index, const uint64_t *cells, uint16_t count);

/* Runs the destructors of the block that has waited longest. */
bool np_destroyer_step(neap_heap *heap);

#endif
