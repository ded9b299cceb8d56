/* The reader that a pause does not stop: see sweeper/readers.h. */
#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "sweeper/readers.h"

static bool find_cell(const np_space *space, size_t offset, neap_cell *found) {
  /* Pairs with np_directory_adopt, which fills in the descriptor first. */
  const np_directory *directory =
      atomic_load_explicit(&space->blocks[np_block_of(offset)].directory, memory_order_acquire);
  if (!directory)
    return false;
  np_step(NP_STEP_INSPECT);
  np_cell cell = np_cell_of(space, offset);
  const np_block *block = &space->blocks[cell.block];
  if (np_block_of(offset) >= cell.block + np_block_span(block))
    return false; /* an array is growing over it, and does not have its new size yet */
  cell.cell = (uint32_t)np_min(cell.cell, block->cell_count - 1U); /* the slack at a span's end */
  *found = (neap_cell){space->base + np_cell_offset(space, cell), block->cell_size,
                       directory->type->name};
  return true;
}

bool neap_inspect(neap_heap *heap, const void *address, void (*look)(const neap_cell *, void *data),
                  void *data) {
  size_t offset;
  if (!np_decode(&heap->space.decoder, (uintptr_t)address, &offset))
    return false;
  neap_cell cell;
  unsigned phase = np_lookup_begin(heap);
  bool found = find_cell(&heap->space, offset, &cell);
  np_block_index head = found ? np_block_of(np_offset_of(&heap->space, cell.start)) : 0;
  if (found && look)
    np_block_pin(heap, head);
  np_lookup_end(heap, phase);
  if (found && look) {
    look(&cell, data);
    np_block_unpin(heap, head);
  }
  return found;
}
