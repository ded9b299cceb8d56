#include "collector/condemn.h"

#include "collector/cards.h"
#include "collector/crew.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"

#include <string.h>

static void flag_condemned(const np_space *space, np_scope scope, np_block_index index) {
  uint8_t *flags = space->condemned[scope] + index;
  flags[0] = NP_CONDEMNED;
  for (size_t i = 1, span = np_block_span(&space->blocks[index]); i < span; i++)
    flags[i] = NP_CONDEMNED_TAIL;
}

/* Returns their bytes. The lock is for np_directory_extend. */
static uint64_t count_as_live(np_block *block, unsigned cells) {
  np_directory *directory = NP_GET(block->directory);
  np_lock(&directory->lock);
  block->live_cells += (uint16_t)cells;
  uint64_t bytes = cells * block->cell_size;
  np_unlock(&directory->lock);
  return bytes;
}

/* Adds a young block's new cells to `allocated`, and returns their bytes. They are those that were
 * free when the block was taken, up to the frontier. With `condemns`, they turn white. */
static uint64_t admit_new_cells(neap_heap *heap, np_scope scope, np_block_index index,
                                bool condemns) {
  const np_space *space = &heap->space;
  np_block *block = &space->blocks[index];
  _Atomic uint64_t *white = space->white[scope] + np_bitmap_of(index);
  uint64_t *allocated = space->allocated + np_bitmap_of(index);
  const uint64_t *free_cells = space->free_cells + np_bitmap_of(index);
  size_t reached = np_block_is_large(block) ? 1 : block->frontier;
  unsigned count = 0;
  for (size_t word = 0; word * 64 < reached; word++) {
    uint64_t cells = np_low_bits(reached - word * 64);
    if (block->partly_used)
      cells &= free_cells[word];
    if (condemns) /* reading an eden's bits, which are clear, would fault their page in twice */
      NP_SET(white[word], cells | (scope == NP_FULL ? NP_GET(white[word]) : 0));
    allocated[word] |= cells;
    count += np_count_bits(cells);
  }
  uint64_t bytes = count_as_live(block, count);
  /* A large object's frontier is 0: its blocks are reused only through the pool, as dirty ones. */
  for (size_t i = 0; i * NP_BLOCK_SIZE < block->frontier * block->cell_size; i++)
    block[i].dirty = true;
  if (block->fresh_cards)
    memset(np_idle_cards(heap) + (size_t)index * NP_CARDS_PER_BLOCK, NP_CARD_CLEAN,
           np_block_span(block) * NP_CARDS_PER_BLOCK);
  return bytes;
}

static void return_to_directory(neap_heap *heap, np_block_index index) {
  np_block *block = &heap->space.blocks[index];
  np_directory *directory = NP_GET(block->directory);
  np_lock(&directory->lock);
  block->state = NP_BLOCK_FULL;
  np_directory_settle(heap, directory, index);
  np_unlock(&directory->lock);
}

/* Only a cycle writes live_cells, and a block that has any keeps its descriptor. */
static uint64_t condemn_everything(neap_heap *heap, np_stretch stretch, void *unused) {
  (void)unused;
  const np_space *space = &heap->space;
  for (np_block_index index = stretch.first; index < stretch.end; index++) {
    const np_block *block = &space->blocks[index];
    if (block->live_cells == 0)
      continue;
    np_share_processor(heap);
    size_t bitmap = np_bitmap_of(index);
    for (size_t word = bitmap, stop = bitmap + np_bitmap_words(block); word < stop; word++)
      NP_SET(space->white[NP_FULL][word], space->allocated[word]);
    flag_condemned(space, NP_FULL, index);
  }
  return 0;
}

typedef struct {
  np_scope scope;
  bool condemns; /* the new cells alone */
} admission;

static uint64_t admit_young(neap_heap *heap, np_stretch stretch, void *context) {
  const admission *terms = context;
  bool is_eden = terms->scope == NP_EDEN;
  uint64_t bytes = 0;
  for (np_block_index index; (index = np_list_pop(heap->space.blocks, &stretch.list));) {
    np_step(NP_STEP_CONDEMN);
    np_share_processor(heap);
    bytes += admit_new_cells(heap, terms->scope, index, terms->condemns);
    if (terms->condemns && (is_eden || heap->space.blocks[index].live_cells > 0))
      flag_condemned(&heap->space, terms->scope, index);
    if (!is_eden)
      return_to_directory(heap, index);
  }
  return bytes;
}

static uint64_t admit_all(neap_heap *heap, np_block_list *young, admission terms) {
  return np_crew_pass(heap, (np_pass){.visit = admit_young, .context = &terms, .list = young});
}

uint64_t np_condemn(neap_heap *heap, np_scope scope, np_block_list *young) {
  uint64_t bytes = admit_all(heap, young, (admission){scope, scope == NP_EDEN});
  if (scope == NP_FULL)
    np_crew_pass(heap, (np_pass){.visit = condemn_everything});
  return bytes;
}

uint64_t np_condemn_more(neap_heap *heap, np_block_list *young) {
  return admit_all(heap, young, (admission){NP_FULL, true});
}
