/* The marker's innermost steps, which turn words into grey cells.
 *
 * They work on many words at once. Each costs a cache miss or two, and whether it leads anywhere
 * cannot be foreseen. So no branch depends on a word until its cell is known to be white, and the
 * misses overlap. */
#ifndef NP_COLLECTOR_SHADING_H
#define NP_COLLECTOR_SHADING_H

#include "collector/mark_stack.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"
#include "runtime/os/memory.h"

#define NP_ALWAYS_INLINE static inline __attribute__((always_inline))

enum { NP_PIECE_WORDS = 64, NP_MOST_TARGETS = NP_MOST_PUSHED / 2, NP_LEAST_COST = 16 };

/* What the inner loops need, copied so that it can stay in registers across atomic operations. */
typedef struct {
  np_decoder decoder;
  const uint8_t *condemned;
  np_block *blocks;
  _Atomic uint64_t *white;
  np_scope scope;
  np_entry *top;
  uint64_t marked_bytes;
} np_shader;

NP_ALWAYS_INLINE np_shader np_shader_of(np_marker *marker) {
  const np_space *space = &marker->queue->heap->space;
  np_scope scope = marker->queue->scope;
  const np_decoder *decoder = &space->decoder;
  return (np_shader){{decoder->tag_mask, decoder->tag_value, decoder->address_mask, decoder->base,
                      np_extent(decoder), NULL},
                     space->condemned[scope],
                     space->blocks,
                     space->white[scope],
                     scope,
                     marker->stack + marker->depth,
                     marker->marked_bytes};
}

NP_ALWAYS_INLINE void np_shader_save(const np_shader *shader, np_marker *marker) {
  marker->depth = (size_t)(shader->top - marker->stack);
  marker->marked_bytes = shader->marked_bytes;
}

/* Not below the extent if the word points elsewhere. */
NP_ALWAYS_INLINE size_t np_target_of(const np_shader *shader, const uint64_t *slot, bool tagged) {
  uint64_t word = np_slot_read(slot);
  return tagged ? np_word_offset(&shader->decoder, word) : word - shader->decoder.base;
}

/* Appends the offsets that the words in `mask` point to. Returns the new count. */
NP_ALWAYS_INLINE size_t np_gather(const np_shader *shader, size_t *targets, size_t count,
                                  const uint64_t *words, uint64_t mask, bool tagged) {
  for (; mask; mask &= mask - 1) {
    size_t offset = np_target_of(shader, words + np_lowest_bit(mask), tagged);
    targets[count] = offset;
    count += offset < shader->decoder.extent;
  }
  return count;
}

/* The place of the offset's cell in the bitmaps. If it is not condemned, that is in block 0, where
 * nothing is ever white. */
NP_ALWAYS_INLINE size_t np_bit_at(const np_shader *shader, size_t offset) {
  size_t index = np_block_of(offset);
  size_t in_span = offset % NP_BLOCK_SIZE;
  size_t condemned = shader->condemned[index];
  if (__builtin_expect(condemned == NP_CONDEMNED_TAIL, 0)) {
    index = shader->blocks[index].head;
    in_span = np_granule_start(offset) - (index << NP_BLOCK_SHIFT);
  } else {
    index *= condemned;
  }
  return index * NP_BITMAP_WORDS * 64 + np_divide_by(shader->blocks[index].reciprocal, in_span);
}

_Static_assert(NP_NOT_CONDEMNED == 0 && NP_CONDEMNED == 1, "np_bit_at multiplies by them");

/* Marks some of the cells that one word of the bitmaps stands for. Of those that no other marker
 * got first, it pushes the ones in `unscanned`, and a key for each that may be one. */
NP_ALWAYS_INLINE void np_mark_cells(np_shader *shader, size_t word, uint64_t cells,
                                    uint64_t unscanned) {
  const np_block *block = &shader->blocks[word / NP_BITMAP_WORDS];
  /* Sequentially consistent with has_waiters: see ephemerons.h. */
  cells &= atomic_fetch_and(&shader->white[word], ~cells);
  size_t size = NP_GET(block->cell_size);
  size_t start = (word / NP_BITMAP_WORDS << NP_BLOCK_SHIFT) + word % NP_BITMAP_WORDS * 64 * size;
  shader->marked_bytes += np_count_bits(cells & ~unscanned) * size;
  if (__builtin_expect(atomic_load(&block->has_waiters[shader->scope]), 0))
    for (uint64_t keys = cells; keys; keys &= keys - 1)
      *shader->top++ = np_entry_of(start + np_lowest_bit(keys) * size, NP_ENTRY_KEY);
  bool has_slots = block->scan_method != NP_SCAN_NOTHING;
  for (cells &= unscanned; cells; cells &= cells - 1) {
    *shader->top = np_entry_of(start + np_lowest_bit(cells) * size, NP_ENTRY_CELL);
    shader->top += has_slots;
    shader->marked_bytes += size;
  }
}

/* Pushes at most two entries for each target, and overwrites the array. Neighbours that are named
 * one after another share an atomic operation. */
NP_ALWAYS_INLINE void np_shade_all(np_shader *shader, size_t *targets, size_t count) {
  /* NOLINTBEGIN(clang-analyzer-core.*): it does not see that the counts rise by at most 1 */
  /* A pass of its own, since in the next each store's place depends on the load before it. */
  for (size_t i = 0; i < count; i++) {
    targets[i] = np_bit_at(shader, targets[i]);
    __builtin_prefetch(&shader->white[targets[i] / 64]);
  }
  size_t white = 0;
  for (size_t i = 0; i < count; i++) {
    size_t bit = targets[i];
    targets[white] = bit;
    white += NP_GET(shader->white[bit / 64]) >> bit % 64 & 1;
  }
  for (size_t i = 0; i < white;) {
    size_t word = targets[i] / 64;
    uint64_t cells = 0;
    do
      cells |= np_bit(targets[i++]);
    while (i < white && targets[i] / 64 == word);
    np_mark_cells(shader, word, cells, UINT64_MAX);
  }
  /* NOLINTEND(clang-analyzer-core.*) */
}

#endif
