/* A roll lists the cells that were allocated at one moment, and ranks them in order of address. It
 * has its own copy of what it needs, so it can be asked about any word while blocks change. */
#ifndef NP_AUDIT_SNAPSHOTS_ROLL_H
#define NP_AUDIT_SNAPSHOTS_ROLL_H

#include "runtime/heap/heap.h"

/* 64 cells of a block. */
typedef struct {
  uint64_t listed;
  uint64_t surviving; /* those of them that have not died since */
  uint32_t first_rank;
  uint32_t bitmap_word; /* counted from the start of the block's */
  np_block_index block;
} np_roll_word;

typedef struct {
  size_t first_word;
  uint32_t word_count;
  uint32_t reciprocal; /* as in the descriptor of its span's head */
  np_block_index head;
} np_roll_block;

/* A zeroed one is empty. */
typedef struct {
  np_roll_block *blocks;
  np_roll_word *words;
  size_t block_count, word_count;
  size_t count; /* cells. Ranks mean nothing if it is over 2^32 */
} np_roll;

/* With the turn held. False if memory is short. Either way, finish with np_roll_free. */
bool np_roll_take(np_roll *roll, const neap_heap *heap);
void np_roll_free(np_roll *roll);
/* Strikes out the cells that the full collection under way is about to sweep. */
void np_roll_strike_dead(np_roll *roll, const np_space *space);

static inline uint32_t np_roll_rank(const np_roll_word *word, size_t bit) {
  return word->first_rank + np_count_bits(word->listed & (np_bit(bit) - 1));
}

/* Whether the offset is in a surviving cell; if so, which. */
static inline bool np_roll_find(const np_roll *roll, size_t offset, uint32_t *rank) {
  if (np_block_of(offset) >= roll->block_count)
    return false;
  const np_roll_block *block = &roll->blocks[np_block_of(offset)];
  size_t cell =
      np_divide_by(block->reciprocal, np_granule_start(offset) - np_block_offset(block->head));
  if (cell / 64 >= block->word_count)
    return false;
  const np_roll_word *word = &roll->words[block->first_word + cell / 64];
  *rank = np_roll_rank(word, cell);
  return (word->surviving & np_bit(cell)) != 0;
}

/* With the turn held: visits the surviving cells, by where they start. */
void np_roll_each(const np_roll *roll, const np_space *space,
                  void (*visit)(void *context, size_t offset, uint32_t rank), void *context);

#endif
