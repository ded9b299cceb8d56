#include "audit/snapshots/roll.h"

#include <stdlib.h>

static void list_block(np_roll *roll, const np_space *space, np_block_index index) {
  const np_block *block = &space->blocks[index];
  uint32_t words = (uint32_t)np_bitmap_words(block);
  for (size_t i = 0; i < np_block_span(block); i++)
    roll->blocks[index + i] = (np_roll_block){roll->word_count, words, block->reciprocal, index};
  for (uint32_t word = 0; word < words; word++) {
    uint64_t cells = space->allocated[np_bitmap_of(index) + word];
    roll->words[roll->word_count++] =
        (np_roll_word){cells, cells, (uint32_t)roll->count, word, index};
    roll->count += np_count_bits(cells);
  }
}

/* Only the turn's holder writes live_cells, and a block that has any keeps its descriptor. */
bool np_roll_take(np_roll *roll, const neap_heap *heap) {
  const np_space *space = &heap->space;
  np_block_index end = NP_GET(heap->high_water);
  size_t words = 0;
  for (np_block_index index = 1; index < end; index++)
    if (space->blocks[index].live_cells > 0)
      words += np_bitmap_words(&space->blocks[index]);
  *roll = (np_roll){.blocks = calloc((size_t)end + 1, sizeof *roll->blocks),
                    .words = calloc(words + 1, sizeof *roll->words),
                    .block_count = end};
  if (!roll->blocks || !roll->words)
    return false;
  for (np_block_index index = 1; index < end; index++)
    if (space->blocks[index].live_cells > 0)
      list_block(roll, space, index);
  return true;
}

void np_roll_free(np_roll *roll) {
  free(roll->blocks);
  free(roll->words);
  *roll = (np_roll){0};
}

void np_roll_strike_dead(np_roll *roll, const np_space *space) {
  for (size_t i = 0; i < roll->word_count; i++) {
    np_roll_word *word = &roll->words[i];
    if (word->surviving)
      word->surviving &=
          ~NP_GET(space->white[NP_FULL][np_bitmap_of(word->block) + word->bitmap_word]);
  }
}

void np_roll_each(const np_roll *roll, const np_space *space,
                  void (*visit)(void *context, size_t offset, uint32_t rank), void *context) {
  for (size_t i = 0; i < roll->word_count; i++) {
    const np_roll_word *word = &roll->words[i];
    for (uint64_t bits = word->surviving; bits; bits &= bits - 1) {
      np_cell cell = {word->block, word->bitmap_word * 64 + np_lowest_bit(bits)};
      visit(context, np_cell_offset(space, cell), np_roll_rank(word, cell.cell));
    }
  }
}
