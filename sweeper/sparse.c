#include "sweeper/sparse.h"

#include "runtime/heap/heap.h"
#include "runtime/os/memory.h"
#include "sweeper/reclaimer.h"

enum { BATCH = 256 };

typedef struct {
  np_block_index index;
  unsigned pages; /* a bit for each that is to go */
} sparse_block;

static bool holds_cells(const np_space *space, np_block_index index, size_t from, size_t bytes) {
  const np_block *block = &space->blocks[index];
  for (size_t cell = np_cell_at(block, from); cell <= np_cell_at(block, from + bytes - 1); cell++)
    if (np_bit_test(space->allocated + np_bitmap_of(index), cell) ||
        (block->doomed_cells && np_bit_test(space->doomed + np_bitmap_of(index), cell)))
      return true;
  return false;
}

static unsigned free_pages(const np_space *space, np_block_index index) {
  size_t page = np_max(np_page_size(), NP_BLOCK_PAGE);
  uint64_t pages = 0;
  for (size_t from = 0; from + page <= NP_BLOCK_SIZE; from += page)
    if (!holds_cells(space, index, from, page))
      pages |= np_low_bits(page / NP_BLOCK_PAGE) << from / NP_BLOCK_PAGE;
  return (unsigned)pages & ~(unsigned)space->blocks[index].released_pages;
}

/* Takes the block from its directory if it has pages to release, and returns those. */
static unsigned borrow(neap_heap *heap, np_block_index index) {
  np_block *block = &heap->space.blocks[index];
  /* Pairs with np_directory_adopt. Only this thread pools blocks, so it is not retyped meanwhile.
   */
  np_directory *directory = atomic_load_explicit(&block->directory, memory_order_acquire);
  if (!directory || NP_GET(directory->taken_epoch) >= heap->reclaimer->cold_before)
    return 0;
  np_lock(&directory->lock);
  unsigned pages = block->state == NP_BLOCK_HAS_ROOM ? free_pages(&heap->space, index) : 0;
  if (pages) {
    np_list_remove(heap->space.blocks, &directory->has_room, index);
    block->state = NP_BLOCK_TRIMMING;
  }
  np_unlock(&directory->lock);
  return pages;
}

static void trim_and_return(neap_heap *heap, sparse_block sparse) {
  np_block *block = &heap->space.blocks[sparse.index];
  char *start = np_block_start(&heap->space, sparse.index);
  if (np_block_is_pinned(heap, sparse.index))
    sparse.pages = 0;
  while (sparse.pages) {
    size_t first = np_lowest_bit(sparse.pages);
    size_t count = np_lowest_bit(~(sparse.pages >> first));
    unsigned run = (unsigned)np_low_bits(count) << first;
    if (np_release(heap, start + first * NP_BLOCK_PAGE, count * NP_BLOCK_PAGE))
      block->released_pages |= (uint8_t)run;
    sparse.pages &= ~run;
  }
  np_directory *directory = NP_GET(block->directory);
  np_lock(&directory->lock);
  block->state = NP_BLOCK_FULL;
  np_directory_settle(heap, directory, sparse.index);
  np_unlock(&directory->lock);
}

bool np_sparse_trim(neap_heap *heap, np_block_index *cursor) {
  sparse_block batch[BATCH];
  size_t count = 0;
  np_block_index end = NP_GET(heap->high_water);
  for (; *cursor < end && count < BATCH; ++*cursor) {
    batch[count] = (sparse_block){*cursor, borrow(heap, *cursor)};
    count += batch[count].pages != 0;
  }
  if (count > 0) /* a reader may have been looking at one of these cells since before it died */
    np_grace_period(heap);
  for (size_t i = 0; i < count; i++)
    trim_and_return(heap, batch[i]);
  return *cursor < end;
}
