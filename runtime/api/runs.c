#include "runtime/api/runs.h"

#include "runtime/os/memory.h"
#include "runtime/os/sanitizer.h"

#include <stdlib.h>
#include <string.h>

/* Cells are zeroed a little ahead of their use, so that they are still in the first-level cache.
 * They were last used a cycle ago, so they are fetched as far ahead again. */
enum { STRIDE = 2048, MOST_FETCHED = 2 * STRIDE };

/* Writing more zeros would be slow, and touch pages that the program may never use. */
#define TOO_LONG_TO_WRITE (32 * NP_MIB)

static void zero_piece(void *start, size_t from, size_t end) {
  memset((char *)start + from, 0, end - from);
}

void np_zero_cells(neap_mutator *mutator, size_t offset, size_t bytes) {
  const np_space *space = &mutator->heap->space;
  for (size_t stop = offset + bytes; offset < stop;) {
    size_t end = offset;
    while (end < stop && space->blocks[np_block_of(end)].dirty)
      end = np_min(np_block_offset(np_block_of(end) + 1), stop);
    char *start = space->base + offset;
    if (end - offset < TOO_LONG_TO_WRITE || !np_release_and_zero(start, end - offset))
      np_world_long_call(mutator, end - offset, zero_piece, start);
    offset = np_block_offset(np_block_of(end) + 1);
  }
}

bool np_runs_reserve(neap_mutator *mutator, size_t index) {
  if (index < mutator->run_count)
    return true;
  size_t count = np_max(index + 1, 2 * mutator->run_count);
  neap_run *old = mutator->head.runs;
  /* Whole cache lines, since every allocation writes here. */
  size_t bytes = np_round_up(count * sizeof *old, NP_CACHE_LINE);
  neap_run *runs = aligned_alloc(NP_CACHE_LINE, bytes);
  if (!runs)
    return false;
  memset(runs, 0, bytes);
  memcpy(runs, old, mutator->run_count * sizeof *old);
  np_world_set_runs(mutator, runs, count);
  free(old);
  return true;
}

void np_run_open(neap_mutator *mutator, size_t index, np_block_index block) {
  const np_space *space = &mutator->heap->space;
  neap_run *run = &mutator->head.runs[index];
  run->block = block;
  run->cursor = run->limit = np_block_start(space, block);
  run->cell_size = space->blocks[block].cell_size;
  if (run->next_open == 0) {
    run->next_open = mutator->open_runs;
    mutator->open_runs = (uint32_t)index;
  }
}

/* The first cell from `from` on for which being free equals `is_free`, or else `end`. */
static size_t next_cell(const uint64_t *free_cells, bool is_free, size_t from, size_t end) {
  for (; from < end; from = (from | 63) + 1) {
    uint64_t word = free_cells[from / 64];
    uint64_t matches = (is_free ? word : ~word) >> from % 64;
    if (matches)
      return np_min(from + np_lowest_bit(matches), end);
  }
  return end;
}

bool np_run_advance(neap_mutator *mutator, neap_run *run, const neap_type *type) {
  const neap_heap *heap = mutator->heap;
  np_block *block = &heap->space.blocks[run->block];
  const uint64_t *free_cells = heap->space.free_cells + np_bitmap_of(run->block);
  np_run_count(mutator, run, block);
  size_t first = block->frontier;
  if (block->partly_used)
    first = next_cell(free_cells, true, first, block->cell_count);
  if (first == block->cell_count) {
    *run = (neap_run){.next_open = run->next_open};
    return false;
  }
  bool has_tails = np_block_span(block) > 1;
  bool zeroes = (block->dirty || has_tails) && !type->no_zeroing;
  size_t most = zeroes || block->dirty ? np_cell_at(block, STRIDE - 1) + 1 : block->cell_count;
  if (heap->options.collect_every) /* sends every allocation to the slow path */
    most = 1;
  size_t end = np_min(first + most, block->cell_count);
  if (block->partly_used)
    end = next_cell(free_cells, false, first, end);
  block->counted = (uint16_t)first;
  block->frontier = (uint16_t)end;
  run->cursor = np_block_start(&heap->space, run->block) + first * run->cell_size;
  size_t bytes = (end - first) * run->cell_size;
  run->limit = run->cursor + bytes;
  if (block->dirty && !block->partly_used)
    np_prefetch_range(run->cursor + np_max(bytes, STRIDE), np_min(bytes, MOST_FETCHED));
  if (heap->poisons)
    np_asan_unpoison(run->cursor, bytes);
  if (zeroes && has_tails)
    np_zero_cells(mutator, np_offset_of(&heap->space, run->cursor), bytes);
  else if (zeroes)
    memset(run->cursor, 0, bytes);
  return true;
}
