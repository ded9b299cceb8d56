#include "audit/cells.h"

void np_each_allocated_cell(neap_heap *heap, void (*visit)(neap_heap *, np_cell, void *context),
                            void *context) {
  const np_space *space = &heap->space;
  for (np_block_index index = 1, end = NP_GET(heap->high_water); index < end; index++) {
    const np_block *block = &space->blocks[index];
    for (size_t word = 0; block->live_cells > 0 && word < np_bitmap_words(block); word++)
      for (uint64_t bits = space->allocated[np_bitmap_of(index) + word]; bits; bits &= bits - 1)
        visit(heap, (np_cell){index, (uint32_t)(word * 64 + np_lowest_bit(bits))}, context);
  }
}

bool np_find_allocated(const np_space *space, uint64_t word, np_cell *cell) {
  size_t offset;
  if (!np_decode(&space->decoder, word, &offset))
    return false;
  const np_block *block = &space->blocks[np_block_of(offset)];
  /* Only the turn's holder retires a block, so one that has a directory keeps its descriptor. */
  if (!atomic_load_explicit(&block->directory, memory_order_acquire))
    return false;
  const np_block *head = &space->blocks[block->head];
  *cell =
      (np_cell){block->head, (uint32_t)((offset - np_block_offset(block->head)) / head->cell_size)};
  if (np_block_is_large(head)) /* the rest of its last block counts as part of it */
    cell->cell = 0;
  return np_bit_test(space->allocated, np_cell_bit(*cell));
}
