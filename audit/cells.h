/* Walking the allocated cells, for whoever has the collector's turn. Mutators may be running: the
 * cells that they have taken since the last snapshot are not among these. */
#ifndef NP_AUDIT_CELLS_H
#define NP_AUDIT_CELLS_H

#include "runtime/heap/heap.h"

static inline void *np_cell_address(const np_space *space, np_cell cell) {
  return space->base + np_cell_offset(space, cell);
}

/* In order of address. */
void np_each_allocated_cell(neap_heap *heap, void (*visit)(neap_heap *, np_cell, void *context),
                            void *context);

/* Whether the word points into an allocated cell; if so, which. */
bool np_find_allocated(const np_space *space, uint64_t word, np_cell *cell);

#endif
