#include "sweeper/bury.h"

#include "runtime/heap/heap.h"
#include "runtime/os/sanitizer.h"

#include <string.h>

/* Scribbling over all of a huge object would fault in pages that it never touched. */
enum { SCRIBBLE = 0xdb, LONGEST_SCRIBBLE = 1 << 20 };

void np_bury(const neap_heap *heap, np_block_index index, const uint64_t *cells) {
  if (!heap->options.verify && !heap->poisons)
    return;
  const np_block *block = &heap->space.blocks[index];
  for (size_t word = 0; word < np_bitmap_words(block); word++)
    for (uint64_t bits = cells[word]; bits; bits &= bits - 1) {
      char *cell = np_block_start(&heap->space, index) +
                   (word * 64 + np_lowest_bit(bits)) * block->cell_size;
      if (heap->options.verify)
        memset(cell, SCRIBBLE, np_min(block->cell_size, LONGEST_SCRIBBLE));
      np_asan_poison(cell, block->cell_size);
    }
}
