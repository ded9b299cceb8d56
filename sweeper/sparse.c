#include "sweeper/sparse.h"

#include "runtime/heap/heap.h"
#include "runtime/os/memory.h"
#include "sweeper/reclaimer.h"

enum { BATCH = 256, MOST_PAGES = NP_LONGEST_SPAN * NP_PAGES_PER_BLOCK };

typedef struct {
  np_block_index index;
  uint64_t pages[(MOST_PAGES + 63) / 64]; /* a bit for each page of the span that is to go */
} sparse_block;

static bool holds_cells(const np_space *space, np_block_index index, size_t from, size_t bytes) {
  const np_block *block = &space->blocks[index];
  for (size_t cell = np_cell_at(block, from); cell <= np_cell_at(block, from + bytes - 1); cell++)
    if (np_bit_test(space->allocated + np_bitmap_of(index), cell) ||
        (block->doomed_cells && np_bit_test(space->doomed + np_bitmap_of(index), cell)))
      return true;
  return false;
}

/* Notes the pages that are free and not released yet. False if there are none. */
static bool find_free_pages(const np_space *space, sparse_block *sparse) {
  const np_block *head = &space->blocks[sparse->index];
  size_t step = np_max(np_page_size(), NP_BLOCK_PAGE) / NP_BLOCK_PAGE;
  if (step > NP_PAGES_PER_BLOCK) /* a span need not start on a page that is larger than a block */
    return false;
  bool found = false;
  for (size_t page = 0; page < np_block_span(head) * NP_PAGES_PER_BLOCK; page += step) {
    if (head[page / NP_PAGES_PER_BLOCK].released_pages & np_bit(page % NP_PAGES_PER_BLOCK) ||
        holds_cells(space, sparse->index, page * NP_BLOCK_PAGE, step * NP_BLOCK_PAGE))
      continue;
    np_bits_assign(sparse->pages, page, step, true);
    found = true;
  }
  return found;
}

/* The block's directory, if it has one that has gone out of use. */
static np_directory *cold_directory(const neap_heap *heap, const np_block *block) {
  /* Pairs with np_directory_adopt, which fills in the descriptor first. */
  np_directory *directory = atomic_load_explicit(&block->directory, memory_order_acquire);
  return directory && NP_GET(directory->taken_epoch) < heap->reclaimer->cold_before ? directory
                                                                                    : NULL;
}

/* Takes the block from its directory if it has pages to release. The lookup keeps it from being
 * pooled and given to another directory, whose lock would then be the one to guard its state. */
static bool borrow(neap_heap *heap, sparse_block *sparse) {
  np_block *block = &heap->space.blocks[sparse->index];
  if (!cold_directory(heap, block)) /* saves most lookups; a directory lasts as long as its heap */
    return false;
  bool borrowed = false;
  unsigned phase = np_lookup_begin(heap);
  np_directory *directory = cold_directory(heap, block);
  if (directory) {
    np_lock(&directory->lock);
    borrowed = np_block_offers_room(block) && find_free_pages(&heap->space, sparse);
    if (borrowed) {
      np_directory_withdraw(heap, directory, sparse->index);
      block->state = NP_BLOCK_TRIMMING;
    }
    np_unlock(&directory->lock);
  }
  np_lookup_end(heap, phase);
  return borrowed;
}

static void release_pages(neap_heap *heap, const sparse_block *sparse) {
  np_block *head = &heap->space.blocks[sparse->index];
  char *start = np_block_start(&heap->space, sparse->index);
  size_t pages = np_block_span(head) * NP_PAGES_PER_BLOCK;
  for (size_t first = 0, end; first < pages; first = end + 1) {
    for (end = first; end < pages && np_bit_test(sparse->pages, end);)
      end++;
    size_t bytes = (end - first) * NP_BLOCK_PAGE;
    if (bytes == 0 || !np_release(heap, start + first * NP_BLOCK_PAGE, bytes))
      continue;
    NP_ADD(heap->counters.trimmed_bytes, bytes);
    for (size_t page = first; page < end; page++)
      head[page / NP_PAGES_PER_BLOCK].released_pages |= (uint8_t)np_bit(page % NP_PAGES_PER_BLOCK);
  }
}

static void trim_and_return(neap_heap *heap, const sparse_block *sparse) {
  np_block *block = &heap->space.blocks[sparse->index];
  if (!np_block_is_pinned(heap, sparse->index))
    release_pages(heap, sparse);
  np_directory *directory = NP_GET(block->directory);
  np_lock(&directory->lock);
  block->state = NP_BLOCK_FULL;
  np_directory_settle(heap, directory, sparse->index);
  np_unlock(&directory->lock);
}

bool np_sparse_trim(neap_heap *heap, np_block_index *cursor) {
  sparse_block batch[BATCH];
  size_t count = 0;
  np_block_index end = NP_GET(heap->high_water);
  for (; *cursor < end && count < BATCH; ++*cursor) {
    batch[count] = (sparse_block){.index = *cursor};
    count += borrow(heap, &batch[count]);
  }
  if (count > 0) /* a reader may have been looking at one of these cells since before it died */
    np_grace_period(heap);
  for (size_t i = 0; i < count; i++)
    trim_and_return(heap, &batch[i]);
  return *cursor < end;
}
