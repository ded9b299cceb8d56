/* Feeding a mutator's runs from the free cells of a block that it holds. */
#ifndef NP_API_RUNS_H
#define NP_API_RUNS_H

#include "runtime/heap/heap.h"

/* Makes sure that the mutator has a run of that index. False if memory is short. */
bool np_runs_reserve(neap_mutator *mutator, size_t index);
/* Gives a run that has no block one that was just taken. */
void np_run_open(neap_mutator *mutator, size_t index, np_block_index block);
/* Moves a spent run on to its block's next free cells, zeroed. If there are none, lets go of the
 * block and returns false. */
bool np_run_advance(neap_mutator *mutator, neap_run *run, const neap_type *type);
/* For the holder of their span: zeroes new cells, apart from what lies in blocks that are not
 * `dirty`, whose pages may not exist yet. */
void np_zero_cells(neap_mutator *mutator, size_t offset, size_t bytes);

#endif
