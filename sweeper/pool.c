#include "sweeper/pool.h"

#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"
#include "sweeper/reclaimer.h"

/* In blocks. */
enum {
  HUGE_PAGE = NP_HUGE_PAGE / NP_BLOCK_SIZE,
  MOST_AHEAD = 4 * HUGE_PAGE,
  USED_PER_AHEAD = 16,
  TOO_LONG_TO_ZERO = 1024, /* fresh pages cost more in all, but not in one stall */
  LONGEST_RELEASE = HUGE_PAGE,
  LONGEST_TABLE_RELEASE = 4096,
  MOST_OPENED_AHEAD = 4 * HUGE_PAGE,
  SHORTEST_CLOSING = 4 * HUGE_PAGE,
  MOST_HOLES = 1024 /* each takes two of the process's 65,530 mappings */
};

_Static_assert(HUGE_PAGE == 64, "a word of a bit vector stands for one huge page");

typedef enum { FREE, POOLED, VACANT } availability;

static void assign(const np_space *space, np_block_property property, size_t first, size_t count,
                   bool value) {
  for (size_t end = first + count, in_word; first < end; first += in_word) {
    in_word = np_min(end - first, 64 - first % 64);
    np_bits_assign(&space->block_bits[first / 64][property], first % 64, in_word, value);
  }
}

static uint64_t word_of(const np_space *space, availability wanted, size_t word) {
  if (word >= np_extent(&space->decoder) / NP_HUGE_PAGE)
    return wanted == POOLED ? 0 : UINT64_MAX;
  if (wanted == POOLED)
    return space->block_bits[word][NP_IS_RESIDENT];
  return ~(space->block_bits[word][NP_IS_TAKEN] |
           (wanted == VACANT ? space->block_bits[word][NP_IS_RESIDENT] : 0));
}

/* The first block from `from` on for which being `wanted` equals `is`, or else `end`. */
static size_t scan(const np_space *space, availability wanted, bool is, size_t from, size_t end) {
  for (; from < end; from = (from | 63) + 1) {
    uint64_t word = word_of(space, wanted, from / 64);
    uint64_t matches = (is ? word : ~word) >> from % 64;
    if (matches)
      return np_min(from + np_lowest_bit(matches), end);
  }
  return end;
}

static size_t find_run(neap_heap *heap, availability wanted, size_t count) NP_HOLDS(np_pool_lock) {
  np_pool *pool = &heap->reclaimer->pool;
  const np_space *space = &heap->space;
  size_t end = wanted == POOLED ? NP_GET(heap->high_water) : space->block_count;
  size_t *lowest = wanted == POOLED ? &pool->lowest_pooled : &pool->lowest_free;
  *lowest = scan(space, wanted == POOLED ? POOLED : FREE, true, *lowest, end);
  for (size_t at = *lowest; (at = scan(space, wanted, true, at, end)) + count <= end;) {
    size_t stop = scan(space, wanted, false, at, at + count);
    if (stop == at + count)
      return at;
    at = stop;
  }
  return 0;
}

static bool open_huge_pages(np_space *space, size_t first, size_t end) {
  if (!np_space_extend(space, end) ||
      !np_open_pages(np_block_start(space, (np_block_index)first), (end - first) * NP_BLOCK_SIZE))
    return false;
  assign(space, NP_IS_OPEN, first, end - first, true);
  return true;
}

/* Opens the address space of free blocks, and a little beyond. False if the kernel refuses. */
static bool open_run(np_space *space, size_t first, size_t count) {
  size_t end = np_round_up(first + count, HUGE_PAGE);
  size_t extent = np_block_of(np_extent(&space->decoder));
  for (first -= first % HUGE_PAGE;
       first < np_min(end, extent) && space->block_bits[first / 64][NP_IS_OPEN];)
    first += HUGE_PAGE;
  size_t ahead = np_min(end / HUGE_PAGE / 4 * HUGE_PAGE, MOST_OPENED_AHEAD);
  return first == end || open_huge_pages(space, first, np_min(end + ahead, space->block_count)) ||
         open_huge_pages(space, first, end);
}

/* Makes free blocks the caller's. Returns how many were pooled. */
static size_t claim(neap_heap *heap, size_t first, size_t count) NP_HOLDS(np_pool_lock) {
  np_pool *pool = &heap->reclaimer->pool;
  np_space *space = &heap->space;
  size_t pooled = 0;
  for (size_t i = first; i < first + count; i++)
    pooled += np_block_has(space, NP_IS_RESIDENT, i);
  assign(space, NP_IS_TAKEN, first, count, true);
  assign(space, NP_IS_RESIDENT, first, count, false);
  pool->pooled -= pooled;
  NP_SUB(heap->counters.pooled_bytes, pooled * NP_BLOCK_SIZE);
  if (first + count > NP_GET(heap->high_water))
    NP_SET(heap->high_water, (np_block_index)(first + count));
  return pooled;
}

static void unclaim(neap_heap *heap, size_t first, size_t count, availability now)
    NP_HOLDS(np_pool_lock) {
  np_pool *pool = &heap->reclaimer->pool;
  assign(&heap->space, NP_IS_TAKEN, first, count, false);
  pool->lowest_free = np_min(pool->lowest_free, first);
  if (now != POOLED)
    return;
  assign(&heap->space, NP_IS_RESIDENT, first, count, true);
  pool->lowest_pooled = np_min(pool->lowest_pooled, first);
  pool->pooled += count;
  NP_ADD(heap->counters.pooled_bytes, count * NP_BLOCK_SIZE);
}

static void lock_and_unclaim(neap_heap *heap, size_t first, size_t count, availability now) {
  np_lock_pool(&heap->reclaimer->pool);
  unclaim(heap, first, count, now);
  np_unlock_pool(&heap->reclaimer->pool);
}

bool np_pool_init(neap_heap *heap, np_pool *pool) {
  np_mutex_init(&pool->lock);
  pool->trim_below = SIZE_MAX;
  np_space *space = &heap->space;
  if (!np_space_extend(space, 1))
    return false;
  /* Block 0 is never used. Reading these pages before writing them would fault each in twice. */
  space->block_bits[0][NP_IS_TAKEN] = 1;
  space->blocks[0].state = NP_BLOCK_FREE;
  NP_SET(heap->high_water, 1);
  return open_run(space, 0, 1);
}

bool np_pool_want_tables(neap_heap *heap, np_table_group group) {
  if (atomic_load(&heap->space.is_wanted[group]))
    return true;
  np_lock_pool(&heap->reclaimer->pool);
  bool opened = np_space_open_group(&heap->space, group);
  np_unlock_pool(&heap->reclaimer->pool);
  return opened;
}

uint64_t np_pool_room(const neap_heap *heap) {
  return np_excess(np_heap_limit(heap), np_held_pages(&heap->counters));
}

static size_t room_of(const neap_heap *heap) {
  return np_pool_room(heap) / NP_BLOCK_SIZE;
}

static size_t used_blocks(const neap_heap *heap) {
  return NP_GET(heap->counters.used_bytes) / NP_BLOCK_SIZE;
}

static bool has_room_for(const neap_heap *heap, size_t count) NP_HOLDS(np_pool_lock) {
  return heap->reclaimer->pool.pooled + count <= room_of(heap);
}

/* Whether that many blocks can get new pages without passing the limit or the ceiling. */
static bool may_grow_by(const neap_heap *heap, size_t count) NP_HOLDS(np_pool_lock) {
  return has_room_for(heap, count) &&
         NP_GET(heap->counters.committed_bytes) + count * NP_BLOCK_SIZE <=
             NP_GET(heap->reclaimer->pool.ceiling_bytes);
}

/* How many blocks to have pooled for a heap that is growing. */
static size_t look_ahead(const neap_heap *heap) {
  return np_min(np_max(used_blocks(heap) / USED_PER_AHEAD, HUGE_PAGE), MOST_AHEAD);
}

/* Gives free blocks to a mutator. Returns how many were pooled. */
static size_t hand_out(neap_heap *heap, size_t first, size_t count) NP_HOLDS(np_pool_lock) {
  size_t pooled = claim(heap, first, count);
  NP_ADD(heap->counters.committed_bytes, (count - pooled) * NP_BLOCK_SIZE);
  NP_ADD(heap->counters.used_bytes, count * NP_BLOCK_SIZE);
  return pooled;
}

static bool are_free(const np_space *space, size_t first, size_t count) NP_HOLDS(np_pool_lock) {
  return count <= space->block_count - first &&
         scan(space, FREE, false, first, first + count) == first + count;
}

bool np_pool_has_at(neap_heap *heap, np_block_index first, size_t count) {
  np_lock_pool(&heap->reclaimer->pool);
  bool has = are_free(&heap->space, first, count);
  np_unlock_pool(&heap->reclaimer->pool);
  return has;
}

bool np_pool_take_at(neap_heap *heap, np_block_index first, size_t count, bool *chores) {
  np_lock_pool(&heap->reclaimer->pool);
  bool taken = count <= room_of(heap) && are_free(&heap->space, first, count) &&
               open_run(&heap->space, first, count);
  if (taken)
    hand_out(heap, first, count);
  *chores = !has_room_for(heap, 0);
  np_unlock_pool(&heap->reclaimer->pool);
  return taken;
}

np_block_index np_pool_take(neap_heap *heap, size_t count, bool busy, bool *chores) {
  np_pool *pool = &heap->reclaimer->pool;
  size_t first = 0;
  np_lock_pool(pool);
  if (count <= room_of(heap)) {
    /* A type with few objects touches one page of a vacant block, but would pin all of another. */
    bool fresh = count == 1 ? !busy && has_room_for(heap, 1)
                            : count >= TOO_LONG_TO_ZERO && may_grow_by(heap, count);
    if (fresh || pool->pooled >= count)
      first = find_run(heap, fresh ? VACANT : POOLED, count);
    if (!first)
      first = find_run(heap, FREE, count);
    if (first && !open_run(&heap->space, first, count))
      first = find_run(heap, POOLED, count);
  }
  if (first) {
    size_t pooled = hand_out(heap, first, count);
    bool grew = pooled < count;
    /* A huge page takes long to fault in, and would do so on a mutator's processor. Tracking
     * writes would split it. */
    bool runs_low = busy && !pool->wants_prefault && pool->pooled < look_ahead(heap) &&
                    used_blocks(heap) >= HUGE_PAGE && heap->options.concurrent &&
                    !heap->options.track_writes && np_crowding_of(heap) != NP_ONE_EACH &&
                    !heap->options.memory_saver && may_grow_by(heap, HUGE_PAGE);
    pool->wants_prefault |= runs_low;
    /* New pages beside a pool that was no use to this object make some of that pool surplus. */
    bool displaces = grew && count > 1 && pool->pooled > 0 && !may_grow_by(heap, 0);
    if (displaces)
      pool->keep = np_excess(np_min(pool->keep, pool->pooled), count - pooled);
    if (grew && count > 1 && count < HUGE_PAGE)
      NP_SET(pool->stranded_bytes,
             np_max(NP_GET(pool->stranded_bytes), pool->pooled * NP_BLOCK_SIZE));
    *chores = runs_low || displaces || !has_room_for(heap, 0);
  }
  np_unlock_pool(pool);
  return (np_block_index)first;
}

void np_pool_give(neap_heap *heap, np_block_index first, size_t count) {
  NP_SUB(heap->counters.used_bytes, count * NP_BLOCK_SIZE);
  unclaim(heap, first, count, POOLED);
}

void np_pool_set_keep(neap_heap *heap, uint64_t bytes) {
  np_pool *pool = &heap->reclaimer->pool;
  np_lock_pool(pool);
  pool->keep = bytes / NP_BLOCK_SIZE;
  pool->wants_prefault &= bytes > 0;
  np_unlock_pool(pool);
}

static size_t find_vacant_huge_page(const np_space *space, size_t from) {
  for (size_t word = from / 64; word < space->block_count / 64; word++)
    if (word_of(space, VACANT, word) == UINT64_MAX)
      return word * 64;
  return 0;
}

bool np_pool_prefault(neap_heap *heap) {
  np_pool *pool = &heap->reclaimer->pool;
  np_lock_pool(pool);
  size_t first = pool->wants_prefault && pool->pooled < look_ahead(heap) + HUGE_PAGE / 2 &&
                         may_grow_by(heap, HUGE_PAGE)
                     ? find_vacant_huge_page(&heap->space, pool->lowest_free)
                     : 0;
  if (first && !open_run(&heap->space, first, HUGE_PAGE))
    first = 0;
  pool->wants_prefault = first != 0;
  if (first) {
    claim(heap, first, HUGE_PAGE);
    pool->keep = np_max(pool->keep, look_ahead(heap) + (size_t)2 * HUGE_PAGE);
  }
  np_unlock_pool(pool);
  np_note_prefaulting(heap, first != 0);
  if (!first)
    return false;
  char *start = np_block_start(&heap->space, (np_block_index)first);
  np_asan_unpoison(start, NP_HUGE_PAGE);
  /* The kernel rejoins the pieces of a mapping only if it had pages before np_populate cut it. */
  *(volatile char *)heap->space.base = 0;
  np_populate(start, NP_HUGE_PAGE);
  np_asan_poison(start, NP_HUGE_PAGE);
  NP_ADD(heap->counters.committed_bytes, NP_HUGE_PAGE);
  lock_and_unclaim(heap, first, HUGE_PAGE, POOLED);
  return true;
}

bool np_release(neap_heap *heap, char *start, size_t bytes) {
  NP_REQUIRE(!np_world_is_conductor(&heap->world), "memory was released inside a pause");
  np_step(NP_STEP_RELEASE);
  uint64_t start_ns = np_now();
  np_tsan_write_range(start, bytes); /* it cannot see madvise */
  np_asan_unpoison(start, bytes);
  bool released = np_release_and_zero(start, bytes);
  np_asan_poison(start, bytes);
  if (!released)
    return false;
  NP_SUB(heap->counters.committed_bytes, bytes);
  NP_ADD(heap->counters.released_bytes, bytes);
  np_emit_span(heap, NEAP_EVENT_RELEASE, "", start_ns, bytes);
  return true;
}

/* One past the highest pooled block below `end`, or 0. */
static size_t end_of_pooled(const np_space *space, size_t end) {
  for (; end > 0; end = (end - 1) / 64 * 64) {
    uint64_t word =
        space->block_bits[(end - 1) / 64][NP_IS_RESIDENT] & np_low_bits((end - 1) % 64 + 1);
    if (word)
      return (end - 1) / 64 * 64 + np_highest_bit(word) + 1;
  }
  return 0;
}

/* Releases claimed blocks and puts them back. If the kernel refuses, it finds the highest block to
 * blame, so that one locked page costs one block. */
static void release_claimed(neap_heap *heap, size_t first, size_t end) {
  for (size_t count = end - first; count > 0 && end > first;) {
    count = np_min(count, end - first);
    if (np_release(heap, np_block_start(&heap->space, (np_block_index)(end - count)),
                   count * NP_BLOCK_SIZE)) {
      end -= count;
      for (size_t i = end; i < end + count; i++)
        heap->space.blocks[i].dirty = false;
      lock_and_unclaim(heap, end, count, VACANT);
    } else {
      count /= 2;
    }
  }
  if (end == first)
    return;
  heap->reclaimer->pool.trim_below = end - 1;
  lock_and_unclaim(heap, first, end - first, POOLED);
}

bool np_pool_trim(neap_heap *heap, bool all) {
  np_pool *pool = &heap->reclaimer->pool;
  np_space *space = &heap->space;
  np_lock_pool(pool);
  size_t surplus = np_excess(pool->pooled, all ? 0 : np_min(pool->keep, room_of(heap)));
  size_t end =
      surplus ? end_of_pooled(space, np_min(NP_GET(heap->high_water), pool->trim_below)) : 0;
  size_t first = end;
  while (first > 0 && end - first < np_min(surplus, LONGEST_RELEASE) &&
         np_block_has(space, NP_IS_RESIDENT, first - 1))
    first--;
  claim(heap, first, end - first);
  np_unlock_pool(pool);
  if (all)
    pool->trim_below = first;
  release_claimed(heap, first, end);
  return end > 0;
}

/* For a claimed run of vacant blocks. The first huge page stays open: see np_pool_prefault. */
static void close_run(neap_heap *heap, size_t first, size_t end) {
  size_t shortest = np_max(SHORTEST_CLOSING, NP_GET(heap->high_water) / MOST_HOLES);
  first = np_round_up(first, HUGE_PAGE);
  end -= end % HUGE_PAGE;
  if (end < first + np_min(shortest, LONGEST_TABLE_RELEASE))
    return;
  np_close_pages(np_block_start(&heap->space, (np_block_index)first),
                 (end - first) * NP_BLOCK_SIZE);
  np_lock_pool(&heap->reclaimer->pool);
  assign(&heap->space, NP_IS_OPEN, first, end - first, false);
  np_unlock_pool(&heap->reclaimer->pool);
}

bool np_pool_trim_tables(neap_heap *heap, np_block_index *cursor) {
  np_pool *pool = &heap->reclaimer->pool;
  np_lock_pool(pool);
  size_t high_water = NP_GET(heap->high_water);
  size_t first = scan(&heap->space, VACANT, true, *cursor, high_water);
  size_t end = scan(&heap->space, VACANT, false, first,
                    np_min(np_round_up(first + 1, LONGEST_TABLE_RELEASE), high_water));
  claim(heap, first, end - first);
  np_unlock_pool(pool);
  if (first == end)
    return false;
  np_space_release_tables(&heap->space, (np_block_index)first, end - first);
  close_run(heap, first, end);
  lock_and_unclaim(heap, first, end - first, VACANT);
  *cursor = (np_block_index)end;
  return true;
}
