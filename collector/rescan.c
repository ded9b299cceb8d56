#include "collector/rescan.h"

#include "runtime/heap/heap.h"

static void rescan_cell(np_marker *marker, np_cell cell, uint8_t note) {
  const np_space *space = &marker->queue->heap->space;
  np_scope scope = marker->queue->scope;
  const np_block *block = &space->blocks[cell.block];
  size_t offset = np_cell_offset(space, cell);
  size_t bit = np_cell_bit(cell);
  if (!np_bit_test(space->allocated, bit))
    return;
  if (NP_GET(space->white[scope][bit / 64]) & np_bit(bit)) {
    if (note & NP_RESCAN_ALL)
      np_marker_push(marker, np_entry_of(offset, NP_ENTRY_RAW));
  } else {
    if (atomic_load(&block->has_waiters[scope]))
      np_marker_push(marker, np_entry_of(offset, NP_ENTRY_KEY));
    if (block->scan_method != NP_SCAN_NOTHING)
      np_marker_push(marker, np_entry_of(offset, NP_ENTRY_CELL));
  }
  if (marker->depth > 0)
    np_marker_work(marker, SIZE_MAX);
}

bool np_rescan(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  const np_space *space = &queue->heap->space;
  if (!atomic_exchange(&queue->overflowed, false))
    return false;
  _Atomic uint8_t *notes = space->overflowed[queue->scope];
  for (np_block_index index = 0; index < NP_GET(queue->heap->high_water); index++) {
    uint8_t note = atomic_load(&notes[index]) ? atomic_exchange(&notes[index], 0) : 0;
    if (!note || !space->condemned[queue->scope][index])
      continue;
    np_block_index head = space->blocks[index].head;
    for (uint32_t cell = 0; cell < space->blocks[head].cell_count; cell++)
      rescan_cell(marker, (np_cell){head, cell}, note);
  }
  return true;
}
