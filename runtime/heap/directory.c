#include "runtime/heap/directory.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <stdlib.h>

/* A block that is fuller than this costs more to take, condemn and sweep than its room is worth. */
enum { LEAST_ROOM_FRACTION = 16, BUSY_AFTER_BLOCKS = 8 };

static size_t cell_size_of(const neap_type *type, size_t slot) {
  if (slot == type->run_count)
    return 0;
  if (type->head.element_size == 0)
    return np_round_up(np_max(type->head.size, 1), NP_GRANULE);
  return type->heap->types.class_sizes[type->head.run + slot - type->head.class_base];
}

np_directory *np_directory_of(const neap_type *type, size_t slot) {
  _Atomic(np_directory *) *entry = (void *)(uintptr_t)&type->directories[slot];
  np_directory *existing = atomic_load_explicit(entry, memory_order_acquire);
  if (existing) {
    np_tsan_acquire(entry);
    return existing;
  }
  np_directory *made = calloc(1, sizeof *made);
  if (!made)
    return NULL;
  made->type = type;
  made->cell_size = cell_size_of(type, slot);
  /* Under a lock, so that an embedder's TSan sees the mutex initialised before others use it. */
  np_lock(&type->heap->types.lock);
  existing = NP_GET(*entry);
  if (!existing) {
    np_mutex_init(&made->lock);
    np_tsan_release(entry); /* for those who find it without the lock */
    atomic_store_explicit(entry, made, memory_order_release);
  }
  np_unlock(&type->heap->types.lock);
  if (existing)
    free(made);
  return existing ? existing : made;
}

static void offer_free_cells(const np_space *space, np_block_index index) {
  np_block *block = &space->blocks[index];
  size_t bitmap = np_bitmap_of(index);
  for (size_t word = 0; word < np_bitmap_words(block); word++) {
    uint64_t used = block->live_cells ? space->allocated[bitmap + word] : 0;
    if (block->doomed_cells)
      used |= space->doomed[bitmap + word];
    NP_SET(space->white[NP_EDEN][bitmap + word], np_cells_in_word(block, word) & ~used);
  }
  block->fresh_cards = block->live_cells == 0;
  block->frontier = block->counted = 0;
  block->state = NP_BLOCK_YOUNG;
}

void np_block_recommit(neap_heap *heap, np_block *block) {
  if (block->released_pages)
    NP_ADD(heap->counters.committed_bytes,
           (uint64_t)np_count_bits(block->released_pages) * NP_BLOCK_PAGE);
  block->released_pages = 0;
}

np_block_index np_directory_take(neap_heap *heap, np_directory *directory, bool *busy) {
  np_block *blocks = heap->space.blocks;
  np_step(NP_STEP_ACQUIRE_BLOCK);
  np_lock(&directory->lock);
  NP_SET(directory->taken_epoch, heap->epoch);
  *busy = ++directory->taken_count > BUSY_AFTER_BLOCKS;
  np_block_index index = np_list_pop(blocks, &directory->has_room);
  if (!index && directory->cell_size != 0) {
    index = np_list_pop(blocks, &directory->empty);
    if (index)
      NP_SUB(heap->counters.retained_bytes, NP_BLOCK_SIZE);
  }
  if (index)
    offer_free_cells(&heap->space, index);
  np_unlock(&directory->lock);
  if (index)
    np_block_recommit(heap, &blocks[index]);
  return index;
}

static np_scan_method scan_method_for(const neap_type *type, size_t cell_size) {
  if (!np_type_is_traced(type))
    return NP_SCAN_NOTHING;
  if (type->kind != NP_ORDINARY || type->trace)
    return NP_SCAN_SPECIAL;
  bool short_layout = !type->strong.tail && type->strong.fixed_bits <= 64;
  return cell_size / 8 <= 64 || short_layout ? NP_SCAN_MASK : NP_SCAN_LAYOUT;
}

/* A node with slots that is no larger than this is not taken to hold an array. */
enum { LARGEST_NODE = 64 };

/* Whether an array may reach the very end of a cell, so that a loop's pointer can stop there. Other
 * cells are left out because a pointer to their neighbour would keep them, and all they lead to. */
static bool may_end_in_array(const neap_type *type, size_t cell_size) {
  if (type->head.element_size != 0)
    return true;
  return type->kind == NP_ORDINARY && type->head.size == cell_size &&
         (cell_size > LARGEST_NODE || !np_type_is_traced(type));
}

void np_directory_adopt(neap_heap *heap, np_directory *directory, np_block_index index,
                        size_t cell_size, bool padded) {
  np_block *block = &heap->space.blocks[index];
  NP_REQUIRE(block->state == NP_BLOCK_FREE, "a block left the pool before it was cleared");
  bool large = directory->cell_size == 0;
  block->cell_size = cell_size;
  block->cell_count = (large ? 1 : NP_BLOCK_SIZE / cell_size) & INT16_MAX;
  block->padded = padded;
  block->reciprocal = large ? 0 : (uint32_t)np_divide_up(UINT64_C(1) << 32, cell_size);
  block->scan_method = (uint8_t)scan_method_for(directory->type, cell_size);
  block->slot_mask = np_layout_mask(&directory->type->strong, 0) & np_low_bits(cell_size / 8);
  block->scan_cost = (uint16_t)(UINT64_C(8) * (1 + np_count_bits(block->slot_mask)));
  offer_free_cells(&heap->space, index);
  /* The rest of a large object's last block counts as part of it. */
  bool kept_by_end = may_end_in_array(directory->type, cell_size) &&
                     (!large || cell_size == np_block_span(block) * NP_BLOCK_SIZE);
  for (size_t i = 0; i < np_block_span(block); i++) {
    NP_SET(heap->space.kept_by_end[index + i], kept_by_end);
    block[i].head = index;
    /* Pairs with the acquire in neap_inspect, which would otherwise read the last type's sizes. */
    atomic_store_explicit(&block[i].directory, directory, memory_order_release);
  }
}

np_block_state np_settled_state(const np_block *block) {
  size_t pending = np_fault(NP_FAULT_RELEASE_WITH_DESTRUCTORS) ? 0 : block->doomed_cells;
  size_t room = block->cell_count - block->live_cells - pending;
  if (room == block->cell_count)
    return NP_BLOCK_EMPTY;
  return room * LEAST_ROOM_FRACTION >= block->cell_count ? NP_BLOCK_HAS_ROOM : NP_BLOCK_FULL;
}

void np_directory_list(neap_heap *heap, np_directory *directory) {
  directory->listed = true;
  directory->next_listed = NP_GET(heap->with_empties);
  /* Pairs with the exchange in np_unlink_empty_blocks, which follows next_listed. */
  while (!atomic_compare_exchange_weak_explicit(&heap->with_empties, &directory->next_listed,
                                                directory, memory_order_release,
                                                memory_order_relaxed))
    continue;
}

void np_directory_settle(neap_heap *heap, np_directory *directory, np_block_index index) {
  np_block *blocks = heap->space.blocks;
  np_block *block = &blocks[index];
  if (block->state != NP_BLOCK_FULL && block->state != NP_BLOCK_HAS_ROOM)
    return;
  np_block_state settled = np_settled_state(block);
  if (settled == block->state)
    return;
  if (block->state == NP_BLOCK_HAS_ROOM)
    np_list_remove(blocks, &directory->has_room, index);
  block->state = (uint8_t)settled;
  if (settled == NP_BLOCK_HAS_ROOM)
    np_list_push(blocks, &directory->has_room, index);
  if (settled == NP_BLOCK_EMPTY) {
    np_list_push(blocks, &directory->empty, index);
    NP_ADD(heap->counters.retained_bytes, np_block_span(block) * NP_BLOCK_SIZE);
    if (!directory->listed)
      np_directory_list(heap, directory);
  }
}
