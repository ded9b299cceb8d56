#include "runtime/heap/space.h"

#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <errno.h>
#include <string.h>

#define SMALLEST_SPACE (4 * NP_MIB)
#define BITMAP_BYTES (NP_BITMAP_WORDS * sizeof(uint64_t))

#define BUCKET_BYTES (NP_BLOCK_SIZE / NP_FINALIZER_BUCKET * sizeof(neap_handle *))
/* Tables start on a page, whatever its size. */
#define TABLE_ALIGNMENT (64 * NP_KIB)

/* Tables are opened for this many blocks more at a time, or for a quarter more. */
enum { LEAST_EXTENSION = 512 };

static _Atomic uint64_t reserved_bytes; /* by all of the process's heaps */

uint64_t np_space_total(void) {
  return NP_GET(reserved_bytes);
}

static void *carve(np_space *space, size_t bytes) {
  uintptr_t start = space->spare;
  space->spare += np_round_up(bytes, TABLE_ALIGNMENT);
  return (void *)start;
}

static size_t table_bytes(const np_table *table, size_t blocks) {
  return np_round_up(blocks * table->bits_per_block / 8, TABLE_ALIGNMENT);
}

static void *add_table(np_space *space, np_table_group group, size_t bits_per_block) {
  NP_REQUIRE(space->table_count < NP_MOST_TABLES, "there are too many side tables");
  np_table *table = &space->tables[space->table_count++];
  *table = (np_table){.bits_per_block = bits_per_block, .group = group};
  table->start = carve(space, table_bytes(table, space->block_count));
  return table->start;
}

void *np_space_add_table(np_space *space, size_t bits_per_block) {
  return add_table(space, NP_FOR_CYCLES, bits_per_block);
}

static np_table_group group_of_cards(size_t parity) {
  return parity == NP_FIRST_EPOCH % 2 ? NP_FOR_ALLOCATION : NP_FOR_CYCLES;
}

/* Lays the space out from `start`. The small tables stand together: in a small reservation they are
 * open in full, and the kernel then counts them as one mapping. */
static void lay_out(np_space *space, uintptr_t start) {
  space->table_count = 0;
  space->spare = np_round_up(start, NP_HUGE_PAGE);
  space->base = carve(space, space->size);
  space->block_bits = add_table(space, NP_FOR_ALLOCATION, NP_BLOCK_PROPERTIES);
  space->kept_by_end = add_table(space, NP_FOR_ALLOCATION, 8);
  space->pins = add_table(space, NP_FOR_ALLOCATION, 8 * sizeof *space->pins);
  for (size_t i = 0; i < 2; i++) {
    space->condemned[i] = add_table(space, NP_FOR_CYCLES, 8);
    space->has_dirty_cards[i] = add_table(space, group_of_cards(i), 8);
  }
  space->overflowed = add_table(space, NP_FOR_CYCLES, 8);
  space->has_moves = add_table(space, NP_FOR_CYCLES, 8);
  space->blocks = add_table(space, NP_FOR_ALLOCATION, 8 * sizeof(np_block));
  space->allocated = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES);
  space->doomed = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES);
  space->free_cells = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES);
  space->revivable = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES);
  for (size_t i = 0; i < 2; i++) {
    space->white[i] = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES);
    space->cards[i] = add_table(space, group_of_cards(i), 8 * NP_CARDS_PER_BLOCK);
  }
  space->overflow_notes = add_table(space, NP_FOR_CYCLES, 8 * BITMAP_BYTES * NP_SCOPES);
  space->moved_into = add_table(space, NP_FOR_WEAK_MOVES, 8 * BITMAP_BYTES * NP_SCOPES);
  space->finalizer_buckets = add_table(space, NP_FOR_FINALIZERS, 8 * BUCKET_BYTES);
  space->work_arena_size = space->size / 16;
  space->work_arena = carve(space, space->work_arena_size);
}

static bool try_to_reserve(np_space *space, size_t bytes, size_t extra_bits) {
  space->size = np_round_up(bytes, NP_HUGE_PAGE);
  space->block_count = np_block_of(space->size);
  lay_out(space, 0);
  space->mapping_size = space->spare + NP_HUGE_PAGE + space->block_count * extra_bits / 8 +
                        (NP_MOST_TABLES - space->table_count) * TABLE_ALIGNMENT;
  space->mapping = np_reserve(space->mapping_size);
  return space->mapping != NULL;
}

bool np_space_reserve(np_space *space, size_t bytes, size_t extra_bits, const neap_config *config,
                      neap_error *error) {
  bytes = np_max(bytes, SMALLEST_SPACE);
  /* A refusal means that some limit is near, and the host's own mappings count against it too. */
  for (bool refused = false;; bytes /= 2) {
    bool smallest = bytes / 2 < SMALLEST_SPACE;
    bool reserved = try_to_reserve(space, bytes, extra_bits);
    if (reserved && (!refused || smallest))
      break;
    if (smallest)
      return np_fail_system(error, errno, "cannot map address space for the heap");
    np_unmap(space->mapping, space->mapping_size);
    refused = !reserved;
  }
  lay_out(space, (uintptr_t)space->mapping);
  space->decoder = (np_decoder){config->tag_mask,
                                config->tag_value,
                                config->address_mask ? config->address_mask : UINT64_MAX,
                                (uintptr_t)space->base,
                                0,
                                space->kept_by_end};
  NP_SET(space->is_wanted[NP_FOR_ALLOCATION], true);
  np_lsan_add_root(space->base, space->size);
  NP_ADD(reserved_bytes, space->mapping_size);
  return true;
}

void np_space_open_tables(np_space *space) {
  char *start = space->base + space->size;
  char *end = (char *)space->mapping + space->mapping_size;
  space->tables_are_open = np_open_undumped_pages(start, (size_t)(end - start));
  /* What alignment left before the blocks would be a mapping of its own. */
  size_t lead = (size_t)(space->base - (char *)space->mapping);
  if (!space->tables_are_open || lead == 0)
    return;
  np_unmap(space->mapping, lead);
  space->mapping = space->base;
  space->mapping_size -= lead;
  NP_SUB(reserved_bytes, lead);
}

bool np_space_open(const np_space *space, void *start, size_t bytes) {
  return space->tables_are_open || np_open_pages(start, bytes);
}

bool np_space_extend(np_space *space, size_t end) {
  size_t blocks = np_block_of(np_extent(&space->decoder));
  if (end <= blocks)
    return true;
  end = np_min(np_round_up(np_max(end, blocks + blocks / 4), LEAST_EXTENSION), space->block_count);
  for (const np_table *table = space->tables; table < space->tables + space->table_count; table++) {
    size_t open = table_bytes(table, blocks);
    size_t more = table_bytes(table, end) - open;
    if (more > 0 && NP_GET(space->is_wanted[table->group]) &&
        !np_space_open(space, table->start + open, more))
      return false;
  }
  __atomic_store_n(&space->decoder.extent, end * NP_BLOCK_SIZE, __ATOMIC_RELAXED);
  return true;
}

bool np_space_open_group(np_space *space, np_table_group group) {
  size_t blocks = np_block_of(np_extent(&space->decoder));
  for (const np_table *table = space->tables; table < space->tables + space->table_count; table++)
    if (table->group == group && !np_space_open(space, table->start, table_bytes(table, blocks)))
      return false;
  atomic_store(&space->is_wanted[group], true);
  return true;
}

void np_space_unmap(np_space *space) {
  if (!space->mapping)
    return;
  np_lsan_remove_root(space->base, space->size);
  NP_SUB(reserved_bytes, space->mapping_size);
  np_unmap(space->mapping, space->mapping_size);
}

void np_space_release_tables(const np_space *space, np_block_index first, size_t count) {
  /* A free block's entries are zeros already or never read, so a refusal only costs memory. */
  (void)np_release_pages(&space->blocks[first], count * sizeof(np_block));
  (void)np_release_pages(space->allocated + np_bitmap_of(first), count * BITMAP_BYTES);
  (void)np_release_pages(space->doomed + np_bitmap_of(first), count * BITMAP_BYTES);
  (void)np_release_pages(space->free_cells + np_bitmap_of(first), count * BITMAP_BYTES);
  (void)np_release_pages((void *)(space->revivable + np_bitmap_of(first)), count * BITMAP_BYTES);
  (void)np_release_pages((void *)np_moved_into(space, 0, first), count * BITMAP_BYTES * NP_SCOPES);
  (void)np_release_pages((char *)space->finalizer_buckets + first * BUCKET_BYTES,
                         count * BUCKET_BYTES);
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
