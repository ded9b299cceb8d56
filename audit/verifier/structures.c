#include "audit/verifier/structures.h"

#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"

#define CHECK_BLOCK(condition, index)                                                              \
  NP_REQUIRE(condition, "verify: block %u fails %s", (unsigned)(index), #condition)
#define CHECK_TOTAL(counted, recorded)                                                             \
  NP_REQUIRE((counted) == (recorded), "verify: %s is %llu, but the blocks add up to %llu",         \
             #recorded, (unsigned long long)(recorded), (unsigned long long)(counted))

static void check_list(const np_space *space, const np_directory *directory,
                       const np_block_list *list, np_block_state state) {
  size_t blocks = 0;
  np_block_index previous = 0;
  bool after_released = false;
  for (np_block_index index = list->first; index; index = space->blocks[index].next) {
    const np_block *block = &space->blocks[index];
    CHECK_BLOCK(NP_GET(block->directory) == directory, index);
    CHECK_BLOCK(block->previous == previous, index);
    CHECK_BLOCK(block->state == state, index);
    CHECK_BLOCK(state != NP_BLOCK_EMPTY || block->live_cells + block->doomed_cells == 0, index);
    CHECK_BLOCK(!after_released || np_block_released_bytes(block) > 0, index);
    after_released = np_block_released_bytes(block) > 0;
    blocks += np_block_span(block);
    previous = index;
  }
  CHECK_BLOCK(list->last == previous, previous);
  CHECK_TOTAL(blocks, list->blocks);
}

/* The destroyer and the releaser are still running, so each directory is checked under its lock. */
static void check_directories(neap_heap *heap) {
  for (const neap_type *type = atomic_load(&heap->types.newest); type; type = type->next)
    for (size_t slot = 0; slot <= type->run_count; slot++) {
      np_directory *directory = atomic_load(&type->directories[slot]);
      if (!directory)
        continue;
      np_lock(&directory->lock);
      check_list(&heap->space, directory, &directory->has_room, NP_BLOCK_HAS_ROOM);
      check_list(&heap->space, directory, &directory->shared, NP_BLOCK_SHARED);
      check_list(&heap->space, directory, &directory->empty, NP_BLOCK_EMPTY);
      CHECK_BLOCK(!directory->empty.first || directory->listed, directory->empty.first);
      np_unlock(&directory->lock);
    }
}

static void check_bitmaps(const np_space *space, np_block_index index) {
  const np_block *block = &space->blocks[index];
  unsigned live = 0;
  unsigned doomed = 0;
  for (size_t word = 0; word < NP_BITMAP_WORDS; word++) {
    size_t at = np_bitmap_of(index) + word;
    uint64_t allocated = space->allocated[at];
    CHECK_BLOCK(!((allocated | space->doomed[at]) & ~np_cells_in_word(block, word)), index);
    CHECK_BLOCK(!(allocated & space->doomed[at]), index);
    for (np_scope scope = 0; scope < NP_SCOPES; scope++)
      CHECK_BLOCK(
          !(NP_GET(space->white[scope][at]) & ~(space->condemned[scope][index] ? allocated : 0)),
          index);
    live += np_count_bits(allocated);
    doomed += np_count_bits(space->doomed[at]);
  }
  CHECK_BLOCK(live == block->live_cells, index);
  CHECK_BLOCK(doomed == block->doomed_cells, index);
}

static bool is_settled(const np_block *block) {
  if (block->state == NP_BLOCK_SHARED)
    return np_settled_state(block) == NP_BLOCK_HAS_ROOM && np_block_is_worth_sharing(block);
  return block->state == np_settled_state(block);
}

/* Returns the bytes of its allocated cells. */
static uint64_t check_block(const np_space *space, np_scope scope, np_block_index index) {
  const np_block *block = &space->blocks[index];
  np_directory *directory = NP_GET(block->directory);
  if (!directory || block->head != index) {
    CHECK_BLOCK(block->live_cells == 0, index);
    CHECK_BLOCK(!directory || NP_GET(space->blocks[block->head].directory) == directory, index);
    return 0;
  }
  np_lock(&directory->lock);
  check_bitmaps(space, index);
  bool held = scope == NP_EDEN && space->condemned[NP_EDEN][index];
  CHECK_BLOCK(held ? block->state == NP_BLOCK_YOUNG
                   : block->state == NP_BLOCK_TRIMMING || is_settled(block),
              index);
  np_unlock(&directory->lock);
  return block->live_cells * block->cell_size;
}

static void check_pool(neap_heap *heap) {
  const np_space *space = &heap->space;
  np_pool *pool = &heap->reclaimer->pool;
  size_t pooled = 0;
  np_lock_pool(pool);
  for (np_block_index index = 1; index < NP_GET(heap->high_water); index++) {
    bool taken = np_block_has(space, NP_IS_TAKEN, index);
    bool resident = np_block_has(space, NP_IS_RESIDENT, index);
    CHECK_BLOCK(taken ? !resident : !NP_GET(space->blocks[index].directory), index);
    pooled += resident;
  }
  CHECK_TOTAL(pooled, pool->pooled);
  CHECK_TOTAL(pooled * NP_BLOCK_SIZE, NP_GET(heap->counters.pooled_bytes));
  np_unlock_pool(pool);
}

void np_check_structures(const np_stopped_world *stopped, np_scope scope) {
  neap_heap *heap = stopped->heap;
  uint64_t bytes = 0;
  for (np_block_index index = 1; index < NP_GET(heap->high_water); index++)
    bytes += check_block(&heap->space, scope, index);
  const np_counters *counters = &heap->counters;
  CHECK_TOTAL(bytes, NP_GET(counters->allocated_bytes) - NP_GET(counters->freed_bytes));
  check_directories(heap);
  check_pool(heap);
}
