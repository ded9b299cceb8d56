#include "sweeper/unlink.h"

#include "runtime/heap/probes.h"
#include "sweeper/pool.h"
#include "sweeper/reclaimer.h"

enum { PAUSE_BUDGET = 128 }; /* directories visited, and blocks moved one by one */

static size_t blocks_to_retain(const neap_heap *heap, const np_directory *directory,
                               np_give_back give_back) {
  if (give_back > NP_GIVE_SURPLUS || directory->cell_size == 0)
    return 0;
  if (!heap->options.return_blocks)
    return SIZE_MAX;
  return NP_GET(directory->taken_epoch) + 1 >= heap->epoch ? heap->options.retain_blocks : 0;
}

/* Returns its cost. */
static size_t unlink_from(neap_heap *heap, np_directory *directory, np_give_back give_back,
                          np_unlinking *unlinking) {
  np_block *blocks = heap->space.blocks;
  np_block_list retained = {0};
  np_lock(&directory->lock); /* a pause stops neither destroyer nor releaser */
  size_t retain = blocks_to_retain(heap, directory, give_back);
  if (directory->empty.blocks > retain) {
    while (retained.blocks + np_block_span(&blocks[directory->empty.first]) <= retain)
      np_list_append(blocks, &retained, np_list_pop(blocks, &directory->empty));
    NP_SUB(heap->counters.retained_bytes, directory->empty.blocks * NP_BLOCK_SIZE);
    NP_ADD(heap->reclaimer->unpooled_bytes, directory->empty.blocks * NP_BLOCK_SIZE);
    np_list_splice(blocks, &unlinking->unlinked, &directory->empty);
    directory->empty = retained;
  }
  unlinking->remaining = directory->next_listed;
  directory->listed = false;
  if (directory->empty.blocks > 0) /* it may be cold by the next cycle */
    np_directory_list(heap, directory);
  np_unlock(&directory->lock);
  return 1 + retained.blocks;
}

static void plant_faults(neap_heap *heap, np_unlinking *unlinking) {
  if (np_fault(NP_FAULT_RELEASE_IN_PAUSE) && unlinking->unlinked.first)
    np_release(heap, np_block_start(&heap->space, unlinking->unlinked.first), NP_BLOCK_SIZE);
  if (!np_fault(NP_FAULT_RETIRE_CURRENT_BLOCK))
    return;
  NP_EACH_IN(&heap->world.roster, NP_RECENT, mutator)
    if (mutator->young.first)
      np_list_push(heap->space.blocks, &unlinking->unlinked,
                   np_list_pop(heap->space.blocks, &mutator->young));
}

void np_unlink_empty_blocks(const np_stopped_world *stopped, np_give_back give_back,
                            np_unlinking *unlinking) {
  neap_heap *heap = stopped->heap;
  np_step(NP_STEP_UNLINK);
  if (!unlinking->begun) /* pairs with the release in np_directory_list */
    unlinking->remaining =
        atomic_exchange_explicit(&heap->with_empties, NULL, memory_order_acquire);
  unlinking->begun = true;
  size_t cost = 0;
  while (unlinking->remaining && cost < PAUSE_BUDGET)
    cost += unlink_from(heap, unlinking->remaining, give_back, unlinking);
  np_count_pause_work(stopped, cost);
  plant_faults(heap, unlinking);
}
