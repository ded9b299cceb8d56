#include "collector/cards.h"

#include "runtime/heap/probes.h"
#include "runtime/os/memory.h"

#include <string.h>

enum { BATCH = 32 };

/* Cards are visited in batches, so that their cache misses overlap. */
typedef struct {
  const np_space *space;
  np_card_visit *visit;
  void *context;
  size_t count;
  size_t offsets[BATCH];
} card_batch;

static void visit_card(const card_batch *batch, size_t offset) {
  const np_space *space = batch->space;
  np_cell cell = np_cell_of(space, offset);
  const np_block *block = &space->blocks[cell.block];
  size_t end = offset + NP_CARD_SIZE;
  for (size_t start = np_cell_offset(space, cell); start < end && cell.cell < block->cell_count;
       start += block->cell_size, cell.cell++) {
    size_t bit = np_cell_bit(cell);
    if (space->allocated[bit / 64] & ~NP_GET(space->white[NP_EDEN][bit / 64]) & np_bit(bit))
      batch->visit(batch->context, block, (void *)(space->base + start),
                   np_excess(offset, start) / 8, np_min(end - start, block->cell_size) / 8);
  }
}

static void flush(card_batch *batch) {
  for (size_t i = 0; i < batch->count; i++)
    visit_card(batch, batch->offsets[i]);
  batch->count = 0;
}

static void add_dirty_cards(card_batch *batch, const uint8_t *cards, np_block_index index) {
  for (size_t eight = 0; eight < NP_CARDS_PER_BLOCK; eight += 8) {
    uint64_t bytes;
    memcpy(&bytes, cards + eight, sizeof bytes);
    for (; bytes; bytes &= bytes - 1) { /* one bit for each, on a little-endian machine */
      size_t offset = np_block_offset(index) + (eight + np_lowest_bit(bytes) / 8) * NP_CARD_SIZE;
      np_prefetch_range(batch->space->base + offset, NP_CARD_SIZE);
      batch->offsets[batch->count++] = offset;
      if (batch->count == BATCH)
        flush(batch);
    }
  }
}

void np_cards_drain(neap_heap *heap, np_stretch stretch, bool keep_weak, np_card_visit *visit,
                    void *context) {
  const np_space *space = &heap->space;
  uint8_t *has_dirty = np_idle_card_flags(heap);
  card_batch batch = {.space = space, .visit = visit, .context = context};
  for (np_block_index index = stretch.first - 1;
       (index = np_next_block_with(has_dirty, true, index + 1, stretch.end));) {
    np_step(NP_STEP_SCAN_CARDS);
    np_share_processor(heap);
    uint8_t *cards = np_idle_cards(heap) + (size_t)index * NP_CARDS_PER_BLOCK;
    const np_block *head = &space->blocks[space->blocks[index].head];
    if (visit && head->live_cells > 0) {
      add_dirty_cards(&batch, cards, index);
      if (keep_weak && np_layout_has_slots(&np_block_type(head)->weak))
        continue;
    }
    memset(cards, NP_CARD_CLEAN, NP_CARDS_PER_BLOCK);
    has_dirty[index] = false;
  }
  flush(&batch);
}
