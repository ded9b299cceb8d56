#include "runtime/heap/space.h"

#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <string.h>

#define SMALLEST_SPACE (4 * NP_MIB)
#define BITMAP_BYTES (NP_BITMAP_WORDS * sizeof(uint64_t))

/* Tables start on a page, whatever its size. */
#define TABLE_ALIGNMENT (64 * NP_KIB)

static void *carve(uintptr_t *next, size_t bytes) {
  uintptr_t table = *next;
  *next += np_round_up(bytes, TABLE_ALIGNMENT);
  return (void *)table;
}

/* Lays the space out from `start`, and returns its end. */
static uintptr_t lay_out(np_space *space, uintptr_t start) {
  size_t count = space->block_count;
  uintptr_t next = np_round_up(start, NP_HUGE_PAGE);
  space->base = carve(&next, space->size);
  space->blocks = carve(&next, count * sizeof(np_block));
  space->allocated = carve(&next, count * BITMAP_BYTES);
  space->doomed = carve(&next, count * BITMAP_BYTES);
  for (size_t i = 0; i < 2; i++) {
    space->white[i] = carve(&next, count * BITMAP_BYTES);
    space->condemned[i] = carve(&next, count);
    space->overflowed[i] = carve(&next, count);
    space->cards[i] = carve(&next, count * NP_CARDS_PER_BLOCK);
    space->has_dirty_cards[i] = carve(&next, count);
  }
  space->taken_blocks = carve(&next, count / 8);
  space->resident_blocks = carve(&next, count / 8);
  space->work_arena_size = space->size / 16;
  space->work_arena = carve(&next, space->work_arena_size);
  return next;
}

bool np_space_reserve(np_space *space, size_t bytes, const neap_config *config, neap_error *error) {
  for (bytes = np_max(bytes, SMALLEST_SPACE); bytes >= SMALLEST_SPACE; bytes /= 2) {
    space->size = np_round_up(bytes, NP_HUGE_PAGE);
    space->block_count = np_block_of(space->size);
    space->mapping_size = lay_out(space, 0) + NP_HUGE_PAGE;
    space->mapping = np_map(space->mapping_size);
    if (!space->mapping)
      continue;
    lay_out(space, (uintptr_t)space->mapping);
    space->decoder = (np_decoder){config->tag_mask, config->tag_value,
                                  config->address_mask ? config->address_mask : UINT64_MAX,
                                  (uintptr_t)space->base, space->size};
    /* The kernel rejoins the pieces of a mapping only if it had pages before np_populate cut it. */
    *(volatile uint64_t *)space->taken_blocks = 0;
    return true;
  }
  return np_fail_system(error, errno, "cannot map address space for the heap");
}

void np_space_unmap(np_space *space) {
  np_unmap(space->mapping, space->mapping_size);
}

void np_space_release_tables(const np_space *space, np_block_index first, size_t count) {
  /* A free block's entries are all zeros already, so a refusal costs memory and nothing else. */
  (void)np_release_pages(&space->blocks[first], count * sizeof(np_block));
  (void)np_release_pages(space->allocated + np_bitmap_of(first), count * BITMAP_BYTES);
  (void)np_release_pages(space->doomed + np_bitmap_of(first), count * BITMAP_BYTES);
  for (size_t i = 0; i < 2; i++) {
    (void)np_release_pages((void *)(space->white[i] + np_bitmap_of(first)), count * BITMAP_BYTES);
    (void)np_release_pages(space->cards[i] + (size_t)first * NP_CARDS_PER_BLOCK,
                           count * NP_CARDS_PER_BLOCK);
  }
}

np_block_index np_next_block_with(const uint8_t *table, uint8_t value, np_block_index from,
                                  np_block_index end) {
  const uint8_t *found = from < end ? memchr(table + from, value, end - from) : NULL;
  return found ? (np_block_index)(found - table) : 0;
}
