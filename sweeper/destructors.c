#include "sweeper/destructors.h"

#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "sweeper/bury.h"
#include "sweeper/reclaimer.h"

#include <string.h>

void np_doom(neap_heap *heap, np_block_index index, const uint64_t *cells, uint16_t count) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_block *blocks = heap->space.blocks;
  np_block *block = &blocks[index];
  for (size_t word = 0; word < np_bitmap_words(block); word++)
    heap->space.doomed[np_bitmap_of(index) + word] |= cells[word];
  block->doomed_cells += count;
  NP_ADD(heap->counters.unswept_bytes, count * block->cell_size);
  if (block->awaits_destructors)
    return;
  block->awaits_destructors = true;
  np_lock(&reclaimer->lock);
  block->next_doomed = 0;
  *(reclaimer->first_doomed ? &blocks[reclaimer->last_doomed].next_doomed
                            : &reclaimer->first_doomed) = index;
  reclaimer->last_doomed = index;
  NP_ADD(reclaimer->doomed_queued, 1);
  np_unlock(&reclaimer->lock);
}

static np_block_index dequeue(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_lock(&reclaimer->lock);
  np_block_index index = reclaimer->first_doomed;
  if (index)
    reclaimer->first_doomed = heap->space.blocks[index].next_doomed;
  np_unlock(&reclaimer->lock);
  return index;
}

/* Returns the bytes of the cells destroyed. Cells that are doomed meanwhile queue the block again.
 */
static uint64_t destroy_cells(neap_heap *heap, np_block_index index) {
  np_block *block = &heap->space.blocks[index];
  np_directory *directory = NP_GET(block->directory);
  const neap_type *type = directory->type;
  uint64_t *doomed = heap->space.doomed + np_bitmap_of(index);
  size_t words = np_bitmap_words(block);
  uint64_t cells[NP_BITMAP_WORDS];

  np_lock(&directory->lock);
  memcpy(cells, doomed, words * sizeof *cells);
  uint16_t count = block->doomed_cells;
  block->awaits_destructors = false;
  np_unlock(&directory->lock);

  np_step(NP_STEP_DESTRUCTORS);
  char *start = np_block_start(&heap->space, index);
  for (size_t word = 0; word < words; word++)
    for (uint64_t bits = cells[word]; bits; bits &= bits - 1)
      type->destroy(start + (word * 64 + np_lowest_bit(bits)) * block->cell_size, type->data);
  np_bury(heap, index, cells);

  uint64_t bytes = count * block->cell_size;
  np_lock(&directory->lock);
  for (size_t word = 0; word < words; word++)
    doomed[word] &= ~cells[word];
  block->doomed_cells -= count;
  NP_SUB(heap->counters.unswept_bytes, bytes);
  np_directory_settle(heap, directory, index);
  heap->reclaimer->emptied_blocks |= block->state == NP_BLOCK_EMPTY;
  np_unlock(&directory->lock);
  return bytes;
}

bool np_destroyer_step(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_block_index index = dequeue(heap);
  if (index) {
    uint64_t start_ns = np_now();
    uint64_t bytes = destroy_cells(heap, index);
    np_emit_span(heap, NEAP_EVENT_DESTRUCTORS, "", start_ns, bytes);
    atomic_fetch_add(&reclaimer->doomed_done, 1);
  } else if (reclaimer->emptied_blocks) {
    reclaimer->emptied_blocks = false;
    reclaimer->on_emptied(heap);
  }
  return index != 0;
}
