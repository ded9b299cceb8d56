#include "runtime/heap/directory.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <stdlib.h>

/* A block that is fuller than this costs more to take, condemn and sweep than its room is worth. */
enum { LEAST_ROOM_FRACTION = 16, BUSY_AFTER_BLOCKS = 8 };

/* How many inherited blocks one allocation sets aside, so that it does not stall in a big heap. */
enum { MOST_SPARED_AT_ONCE = 64 };

static np_size_class size_class_of(const neap_type *type, size_t slot) {
  if (slot == type->run_count)
    return (np_size_class){.cell_size = 0, .span_cells = 1};
  const neap_type_head *head = &type->head;
  np_size_class sizes = type->sizes->classes[head->run + slot - head->class_base];
  if (head->element_size == 0)
    sizes.cell_size = (uint32_t)np_round_up(np_max(head->size, 1), type->alignment);
  return sizes;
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
  np_size_class sizes = size_class_of(type, slot);
  made->cell_size = sizes.cell_size;
  made->span_cells = sizes.span_cells;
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

static void hand_to_mutator(const neap_heap *heap, np_block_index index) {
  const np_space *space = &heap->space;
  np_block *block = &space->blocks[index];
  size_t bitmap = np_bitmap_of(index);
  block->partly_used = block->live_cells + block->doomed_cells > 0;
  for (size_t word = 0; block->partly_used && word < np_bitmap_words(block); word++) {
    uint64_t used = space->allocated[bitmap + word];
    if (block->doomed_cells)
      used |= space->doomed[bitmap + word];
    space->free_cells[bitmap + word] = np_cells_in_word(block, word) & ~used;
  }
  block->fresh_cards = block->live_cells == 0;
  block->fork_depth = heap->sharing.fork_depth & NP_FORK_DEPTH_MASK;
  block->frontier = block->counted = 0;
  block->state = NP_BLOCK_YOUNG;
}

uint64_t np_block_released_bytes(const np_block *head) {
  if (np_block_is_large(head))
    return 0;
  uint64_t pages = 0;
  for (size_t i = 0, span = np_block_span(head); i < span; i++)
    pages += np_count_bits(head[i].released_pages);
  return pages * NP_BLOCK_PAGE;
}

void np_block_recommit(neap_heap *heap, np_block *head) {
  uint64_t bytes = np_block_released_bytes(head);
  if (bytes == 0)
    return;
  NP_ADD(heap->counters.committed_bytes, bytes);
  NP_SUB(heap->counters.trimmed_bytes, bytes);
  for (size_t i = 0, span = np_block_span(head); i < span; i++)
    head[i].released_pages = 0;
}

static void enlist(np_block *blocks, np_block_list *list, np_block_index index) {
  if (np_block_released_bytes(&blocks[index]) == 0)
    np_list_push(blocks, list, index);
  else
    np_list_append(blocks, list, index);
}

bool np_block_is_worth_sharing(const np_block *block) {
  return (block->live_cells + block->doomed_cells) * 4 > block->cell_count;
}

/* Returns whether has_room is now empty, or starts with a block that need not be spared. */
static bool spare_inherited(neap_heap *heap, np_directory *directory) NP_HOLDS(directory->lock) {
  np_block *blocks = heap->space.blocks;
  for (size_t spared = 0; spared < MOST_SPARED_AT_ONCE; spared++) {
    np_block_index index = directory->has_room.first;
    if (!index || blocks[index].fork_depth == (heap->sharing.fork_depth & NP_FORK_DEPTH_MASK) ||
        !np_block_is_worth_sharing(&blocks[index]))
      return true;
    np_list_remove(blocks, &directory->has_room, index);
    blocks[index].state = NP_BLOCK_SHARED;
    enlist(blocks, &directory->shared, index);
  }
  return false;
}

static np_block_index pop_affordable(np_block *blocks, np_block_list *list,
                                     uint64_t most_recommitted) {
  return list->first && np_block_released_bytes(&blocks[list->first]) <= most_recommitted
             ? np_list_pop(blocks, list)
             : 0;
}

static np_block_index take(neap_heap *heap, np_directory *directory, uint64_t most_recommitted,
                           bool sparing) NP_HOLDS(directory->lock) {
  np_block *blocks = heap->space.blocks;
  np_block_index index = 0;
  if (!sparing || spare_inherited(heap, directory))
    index = pop_affordable(blocks, &directory->has_room, most_recommitted);
  if (!index && !sparing)
    index = pop_affordable(blocks, &directory->shared, most_recommitted);
  if (!index && directory->cell_size != 0) {
    index = pop_affordable(blocks, &directory->empty, most_recommitted);
    if (index)
      NP_SUB(heap->counters.retained_bytes, np_block_span(&blocks[index]) * NP_BLOCK_SIZE);
  }
  if (index) {
    hand_to_mutator(heap, index);
    np_block_recommit(heap, &blocks[index]);
  }
  return index;
}

bool np_directory_has_span(np_directory *directory) {
  np_lock(&directory->lock);
  bool has = directory->has_room.first || (directory->empty.first && directory->cell_size != 0);
  np_unlock(&directory->lock);
  return has;
}

np_block_index np_directory_take(neap_heap *heap, np_directory *directory,
                                 uint64_t most_recommitted, bool *busy) {
  np_step(NP_STEP_ACQUIRE_BLOCK);
  np_lock(&directory->lock);
  NP_SET(directory->taken_epoch, heap->epoch);
  *busy = ++directory->taken_count > BUSY_AFTER_BLOCKS;
  np_block_index index =
      take(heap, directory, most_recommitted, NP_GET(heap->sharing.spares_inherited));
  np_unlock(&directory->lock);
  return index;
}

np_block_index np_directory_take_any(neap_heap *heap, np_directory *directory,
                                     uint64_t most_recommitted) {
  np_lock(&directory->lock);
  np_block_index index = take(heap, directory, most_recommitted, false);
  np_unlock(&directory->lock);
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

static void publish_blocks(const np_space *space, np_directory *directory, np_block_index head,
                           np_block_index first, size_t count, bool kept_by_end) {
  for (size_t i = first; i < first + count; i++) {
    np_block *block = &space->blocks[i];
    if (i != head) /* keeps cells that start there off the marker's fast path */
      block->scan_method = NP_SCAN_NOTHING;
    NP_SET(space->kept_by_end[i], kept_by_end);
    block->head = head;
    /* Pairs with the acquire in neap_inspect, which would otherwise read the last type's sizes. */
    atomic_store_explicit(&block->directory, directory, memory_order_release);
  }
}

void np_directory_adopt(neap_heap *heap, np_directory *directory, np_block_index index,
                        size_t count, size_t cell_size) {
  np_block *block = &heap->space.blocks[index];
  NP_REQUIRE(block->state == NP_BLOCK_FREE, "a block left the pool before it was cleared");
  bool large = directory->cell_size == 0;
  NP_SET(block->cell_size, cell_size);
  block->cell_count = (large ? 1 : count * NP_BLOCK_SIZE / cell_size) & INT16_MAX;
  block->padded = large && count > np_divide_up(cell_size, NP_BLOCK_SIZE);
  block->reciprocal = large ? 0 : np_reciprocal_of(cell_size);
  block->scan_method = (uint8_t)scan_method_for(directory->type, cell_size);
  block->slot_mask = np_layout_mask(&directory->type->strong, 0) & np_low_bits(cell_size / 8);
  block->scan_cost = (uint16_t)(UINT64_C(8) * (1 + np_count_bits(block->slot_mask)));
  hand_to_mutator(heap, index);
  /* The rest of a large object's last block counts as part of it. */
  bool kept_by_end = may_end_in_array(directory->type, cell_size) &&
                     (!large || cell_size == count * NP_BLOCK_SIZE);
  publish_blocks(&heap->space, directory, index, index, count, kept_by_end);
}

void np_directory_extend(neap_heap *heap, np_block_index index, size_t cell_size) {
  np_block *block = &heap->space.blocks[index];
  np_directory *directory = NP_GET(block->directory);
  size_t span = np_block_span(block);
  publish_blocks(&heap->space, directory, index, (np_block_index)(index + span),
                 np_large_span(block, cell_size) - span, false);
  np_step(NP_STEP_EXTEND);
  np_lock(&directory->lock);
  uint64_t more = cell_size - block->cell_size;
  NP_ADD(heap->counters.allocated_bytes, more);
  if (block->live_cells > 0)
    NP_ADD(heap->counters.live_bytes, more);
  /* Whoever reads the new size also finds the zeros, and the new tails' descriptors. */
  atomic_store(&block->cell_size, cell_size);
  np_unlock(&directory->lock);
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

void np_directory_withdraw(neap_heap *heap, np_directory *directory, np_block_index index) {
  np_block *blocks = heap->space.blocks;
  bool shared = blocks[index].state == NP_BLOCK_SHARED;
  np_list_remove(blocks, shared ? &directory->shared : &directory->has_room, index);
}

void np_directory_settle(neap_heap *heap, np_directory *directory, np_block_index index) {
  np_block *blocks = heap->space.blocks;
  np_block *block = &blocks[index];
  if (block->state != NP_BLOCK_FULL && !np_block_offers_room(block))
    return;
  np_block_state settled = np_settled_state(block);
  if (settled == block->state ||
      (block->state == NP_BLOCK_SHARED && np_block_is_worth_sharing(block)))
    return;
  if (np_block_offers_room(block))
    np_directory_withdraw(heap, directory, index);
  block->state = (uint8_t)settled;
  if (settled == NP_BLOCK_HAS_ROOM)
    enlist(blocks, &directory->has_room, index);
  if (settled == NP_BLOCK_EMPTY) {
    enlist(blocks, &directory->empty, index);
    NP_ADD(heap->counters.retained_bytes, np_block_span(block) * NP_BLOCK_SIZE);
    if (!directory->listed)
      np_directory_list(heap, directory);
  }
}
