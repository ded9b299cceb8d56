#include "collector/rescan.h"

#include "collector/scanning.h"
#include "runtime/heap/heap.h"
#include "runtime/os/memory.h"

enum {
  STEP_WORDS = 64, /* of a long cell */
  MOST_STEPS = 256,
  /* Stopping here leaves room on the stack, so that what was just recovered is not dropped. */
  ENOUGH_ENTRIES = NP_MARKER_ENTRIES / 4
};

/* The first block from `index` on that has notes, or 0. The caller must take them all. */
static np_block_index claim_block(const np_mark_queue *queue, np_block_index index) {
  _Atomic uint8_t *overflowed = queue->heap->space.overflowed;
  uint8_t scope_bit = (uint8_t)np_bit(queue->scope);
  for (np_block_index end = NP_GET(queue->heap->high_water); index < end; index++)
    if (atomic_load(&overflowed[index]) & scope_bit) {
      atomic_fetch_and(&overflowed[index], (uint8_t)~scope_bit);
      return index;
    }
  return 0;
}

/* Moves the cursor to the next word of notes, starting a pass if one is due. False if none is. */
static bool take_word(np_mark_queue *queue) {
  np_rescan_cursor *cursor = &queue->rescan;
  np_block_index index = (np_block_index)(cursor->next_word / NP_BITMAP_WORDS);
  size_t word = cursor->next_word % NP_BITMAP_WORDS;
  if (word == 0 && index != 0)
    index = claim_block(queue, index);
  while (index == 0) {
    *cursor = (np_rescan_cursor){0};
    if (!atomic_exchange(&queue->overflowed, false))
      return false;
    queue->notes_have_pages = true;
    index = claim_block(queue, 1);
  }
  _Atomic uint64_t *notes = np_overflow_notes(&queue->heap->space, queue->scope, index) + word;
  cursor->notes = atomic_load(notes) ? atomic_exchange(notes, 0) : 0;
  cursor->next_word = np_bitmap_of(index) + word + 1;
  return true;
}

static bool take_note(np_mark_queue *queue, size_t *offset) {
  np_rescan_cursor *cursor = &queue->rescan;
  while (!cursor->notes)
    if (!take_word(queue))
      return false;
  *offset = ((cursor->next_word - 1) * 64 + np_lowest_bit(cursor->notes)) * NP_GRANULE;
  cursor->notes &= cursor->notes - 1;
  return true;
}

static void recover(np_marker *marker, size_t offset) {
  np_mark_queue *queue = marker->queue;
  const np_space *space = &queue->heap->space;
  if (offset < queue->rescan.scan_end || !space->condemned[queue->scope][np_block_of(offset)])
    return;
  np_cell cell;
  if (np_find_white_at(space, queue->scope, offset, &cell)) {
    marker->visitor.found(&marker->visitor, offset);
    return;
  }
  cell = np_cell_of(space, offset);
  if (!np_bit_test(space->allocated, np_cell_bit(cell)))
    return;
  const np_block *block = &space->blocks[cell.block];
  size_t start = np_cell_offset(space, cell);
  if (offset == start && atomic_load(&block->has_waiters[queue->scope]))
    np_marker_push(marker, np_entry_of(start, NP_ENTRY_KEY));
  if (block->scan_method == NP_SCAN_LAYOUT) {
    queue->rescan.scan_from = offset;
    queue->rescan.scan_end = start + block->cell_size;
  } else if (offset == start && block->scan_method != NP_SCAN_NOTHING) {
    np_marker_push(marker, np_entry_of(start, NP_ENTRY_CELL));
  }
}

static void scan_further(np_marker *marker) {
  const np_space *space = &marker->queue->heap->space;
  np_rescan_cursor *cursor = &marker->queue->rescan;
  np_cell cell = np_cell_of(space, cursor->scan_from);
  size_t start = np_cell_offset(space, cell);
  size_t first = (cursor->scan_from - start) / 8;
  size_t end = np_min(first + STEP_WORDS, (cursor->scan_end - start) / 8);
  cursor->scan_from = start + end * 8;
  np_marker_scan(marker, &space->blocks[cell.block], (void *)(space->base + start), first, end);
}

bool np_rescan(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  for (size_t step = 0; step < MOST_STEPS && marker->depth < ENOUGH_ENTRIES; step++) {
    size_t offset;
    if (queue->rescan.scan_from < queue->rescan.scan_end)
      scan_further(marker);
    else if (take_note(queue, &offset))
      recover(marker, offset);
    else
      return step > 0;
  }
  return true;
}

void np_rescan_release_notes(neap_heap *heap, np_mark_queue queues[static NP_SCOPES]) {
  if (!queues[NP_EDEN].notes_have_pages && !queues[NP_FULL].notes_have_pages)
    return;
  queues[NP_EDEN].notes_have_pages = queues[NP_FULL].notes_have_pages = false;
  const np_space *space = &heap->space;
  size_t words = NP_SCOPES * np_bitmap_of(np_block_of(np_extent(&space->decoder)));
  /* Every note has been cleared, so a refusal costs memory and nothing else. */
  (void)np_release_pages((void *)space->overflow_notes, words * sizeof(uint64_t));
}
