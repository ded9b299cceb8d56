#include "sweeper/sweep.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/memory.h"
#include "sweeper/bury.h"
#include "sweeper/destructors.h"

/* Moves the white cells to `dead`, and returns their number. The stores have release order, so that
 * a reader of a weak slot who finds its target no longer white also finds the slot cleared. */
static uint16_t take_white(const np_space *space, np_scope scope, np_block_index index,
                           uint64_t *dead) {
  np_block *block = &space->blocks[index];
  _Atomic uint64_t *white = space->white[scope] + np_bitmap_of(index);
  unsigned count = 0;
  for (size_t word = 0, words = np_bitmap_words(block); word < words; word++) {
    dead[word] = NP_GET(white[word]);
    if (dead[word]) {
      count += np_count_bits(dead[word]);
      atomic_store_explicit(&white[word], 0, memory_order_release);
    }
  }
  /* Blocks that a large object has gained since are not condemned, and may be another sweeper's. */
  uint8_t *condemned = space->condemned[scope] + index;
  for (size_t i = 0, span = np_block_span(block); i < span && condemned[i]; i++)
    __atomic_store_n(&condemned[i], NP_NOT_CONDEMNED, __ATOMIC_RELEASE);
  NP_SET(block->has_waiters[scope], false);
  return (uint16_t)count;
}

static uint64_t sweep_block(neap_heap *heap, np_scope scope, np_block_index index) {
  np_space *space = &heap->space;
  np_block *block = &space->blocks[index];
  uint64_t dead[NP_BITMAP_WORDS] = {0};
  uint16_t count = take_white(space, scope, index, dead);
  if (count == 0 && scope == NP_FULL)
    return 0;
  if (NP_GET(space->has_moves[index])) /* for a full collection that this eden has interrupted */
    for (size_t word = 0; word < np_bitmap_words(block); word++)
      atomic_fetch_and(np_moved_into(space, NP_FULL, index) + word, ~dead[word]);
  np_directory *directory = NP_GET(block->directory);
  bool doomed = count > 0 && directory->type->destroy;
  if (!doomed)
    np_bury(heap, index, dead);

  np_lock(&directory->lock);
  uint64_t *allocated = space->allocated + np_bitmap_of(index);
  for (size_t word = 0, words = np_bitmap_words(block); word < words; word++)
    allocated[word] &= ~dead[word];
  block->live_cells -= count;
  if (doomed)
    np_doom(heap, index, dead, count);
  if (scope == NP_EDEN) /* the cycle has held it since the snapshot */
    block->state = NP_BLOCK_FULL;
  np_directory_settle(heap, directory, index);
  np_unlock(&directory->lock);
  return count * block->cell_size;
}

uint64_t np_sweep(neap_heap *heap, np_scope scope, np_block_index first, np_block_index end) {
  const uint8_t *condemned = heap->space.condemned[scope];
  uint64_t dead_bytes = 0;
  uint64_t counted_bytes = 0;
  for (np_block_index index = first - 1;
       (index = np_next_block_with(condemned, NP_CONDEMNED, index + 1, end));) {
    np_step(NP_STEP_SWEEP);
    np_share_processor(heap);
    dead_bytes += sweep_block(heap, scope, index);
    /* Threads in debt can go on before a long sweep ends. */
    if (dead_bytes - counted_bytes >= NP_MIB) {
      NP_ADD(heap->counters.freed_bytes, dead_bytes - counted_bytes);
      counted_bytes = dead_bytes;
    }
  }
  NP_ADD(heap->counters.freed_bytes, dead_bytes - counted_bytes);
  return dead_bytes;
}
