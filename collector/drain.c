#include "collector/drain.h"

#include "collector/scanning.h"
#include "collector/shading.h"

enum {
  BATCH = 64, /* entries */
  BATCH_OF_WINDOWS = 8,
  LEAST_DENSE = 24, /* white cells in a window */
  WAVES_BEFORE_FETCHING = 2,
  MOST_FETCHED = 4096, /* bytes */
  CELLS_WORTH_A_WINDOW = 3,
  MOST_LOCALITY = 256
};

/* Entries whose cells are on their way from memory. */
typedef struct {
  np_entry *entries;
  size_t added, taken;
} fetched;

/* Entries that are scanned together. */
typedef struct {
  size_t *targets;
  size_t count, cost, budget;
  size_t windows, cells; /* opened, and scanned in those */
} batch;

static inline bool has_room(const batch *scanned) {
  return scanned->count <= NP_MOST_TARGETS - NP_PIECE_WORDS && scanned->cost < scanned->budget;
}

/* The 64 cells that one word of a block's white bits stands for, as far as they start in its head.
 * Objects that were allocated together tend to point to one another, so those are marked in a copy
 * of the word. Two markers may then both scan a cell, but only one of them counts it. */
typedef struct {
  size_t word;
  size_t cell_size;
  size_t start, bytes; /* an offset, and a length */
  uint64_t was_white, white, grey;
} window;

NP_ALWAYS_INLINE window open_window(const np_shader *shader, const np_block *block, size_t offset) {
  size_t cell_size = NP_GET(block->cell_size);
  size_t cell = np_divide_by(block->reciprocal, offset % NP_BLOCK_SIZE);
  size_t start = offset - cell % 64 * cell_size;
  size_t word = np_bitmap_of(np_block_of(offset)) + cell / 64;
  uint64_t white = NP_GET(shader->white[word]);
  size_t bytes = np_min(64 * cell_size, NP_BLOCK_SIZE - start % NP_BLOCK_SIZE);
  return (window){word, cell_size, start, bytes, white, white, 0};
}

/* Waves go through memory in no order that the processor could foresee. Where most of a window is
 * white, those on either side are likely to follow. */
NP_ALWAYS_INLINE void fetch_window(const np_shader *shader, const window *cells) {
  if (!cells->white || cells->bytes > MOST_FETCHED)
    return;
  const char *start = (const char *)shader->decoder.base + cells->start;
  size_t first = np_lowest_bit(cells->white);
  size_t end = np_highest_bit(cells->white) + 1;
  np_prefetch_range(start + first * cells->cell_size, (end - first) * cells->cell_size);
  if (np_count_bits(cells->white) < LEAST_DENSE)
    return;
  size_t word = cells->word % NP_BITMAP_WORDS;
  if (word > 0 && NP_GET(shader->white[cells->word - 1]))
    np_prefetch_range(start - cells->bytes, cells->bytes);
  if (word + 1 < NP_BITMAP_WORDS && NP_GET(shader->white[cells->word + 1]))
    np_prefetch_range(start + cells->bytes, cells->bytes);
}

/* Scans a short cell, and all that it leads to inside its window. That goes in waves, so that the
 * processor can work on several cells at once. Pushes at most two entries for each cell. */
NP_ALWAYS_INLINE void scan_window(np_shader *shader, batch *scanned, const np_block *block,
                                  size_t offset, bool tagged) {
  window cells = open_window(shader, block, offset);
  uint64_t slot_mask = block->slot_mask;
  uint32_t reciprocal = block->reciprocal;
  uint64_t wave = 0;
  size_t waves = 0;
  size_t scan_cost = block->scan_cost;
  for (;;) {
    scanned->cells++;
    scanned->cost += scan_cost;
    const uint64_t *words = (const void *)(shader->decoder.base + offset);
    for (uint64_t mask = slot_mask; mask; mask &= mask - 1) {
      size_t target = np_target_of(shader, words + np_lowest_bit(mask), tagged);
      if (target - cells.start < cells.bytes) {
        uint64_t found = cells.white & np_bit(np_divide_by(reciprocal, target - cells.start));
        cells.white ^= found;
        cells.grey |= found;
      } else {
        scanned->targets[scanned->count] = target;
        scanned->count += target < shader->decoder.extent;
      }
    }
    if (!(wave | cells.grey) || !has_room(scanned))
      break;
    if (!wave) {
      wave = cells.grey;
      cells.grey = 0;
      if (++waves == WAVES_BEFORE_FETCHING)
        fetch_window(shader, &cells);
    }
    offset = cells.start + np_lowest_bit(wave) * cells.cell_size;
    wave &= wave - 1;
  }
  scanned->windows++;
  if (cells.white != cells.was_white)
    np_mark_cells(shader, cells.word, cells.was_white & ~cells.white, cells.grey | wave);
}

/* Returns an entry that it cannot deal with, or 0. */
NP_ALWAYS_INLINE np_entry scan_batch(np_shader *shader, batch *scanned, fetched *waiting,
                                     const np_entry *deepest, bool in_windows, bool tagged) {
  while (waiting->taken != waiting->added && has_room(scanned) &&
         (!in_windows || shader->top <= deepest)) {
    np_entry entry = waiting->entries[waiting->taken++ % BATCH];
    size_t offset = np_entry_offset(entry);
    const np_block *block = &shader->blocks[np_block_of(offset)];
    if (np_entry_kind_of(entry) == NP_ENTRY_RAW) {
      scanned->targets[scanned->count++] = offset;
      scanned->cost += NP_LEAST_COST;
    } else if (np_entry_kind_of(entry) != NP_ENTRY_CELL || block->scan_method != NP_SCAN_MASK) {
      return entry;
    } else if (in_windows) {
      scan_window(shader, scanned, block, offset, tagged);
    } else {
      scanned->count =
          np_gather(shader, scanned->targets, scanned->count,
                    (const void *)(shader->decoder.base + offset), block->slot_mask, tagged);
      scanned->cost += block->scan_cost;
    }
  }
  return 0;
}

NP_ALWAYS_INLINE void fetch(np_shader *shader, const np_marker *marker, fetched *waiting) {
  size_t most = marker->locality > 0 ? BATCH_OF_WINDOWS : BATCH;
  while (waiting->added - waiting->taken < most && shader->top != marker->stack) {
    np_entry entry = *--shader->top;
    __builtin_prefetch((const char *)shader->decoder.base + np_entry_offset(entry));
    waiting->entries[waiting->added++ % BATCH] = entry;
  }
}

/* Windows that yield little cost more than they save. For each cell that they fall short by, a
 * batch goes without them. */
static inline int next_locality(int locality, const batch *scanned) {
  if (scanned->windows == 0)
    return locality + (locality < 0);
  locality += (int)scanned->cells - CELLS_WORTH_A_WINDOW * (int)scanned->windows;
  return locality > MOST_LOCALITY ? MOST_LOCALITY : locality < -BATCH ? -BATCH : locality;
}

NP_ALWAYS_INLINE void make_room(np_shader *shader, np_marker *marker) {
  if (__builtin_expect(shader->top <= marker->stack + NP_DEEPEST, 1))
    return;
  np_shader_save(shader, marker);
  np_marker_make_room(marker);
  shader->top = marker->stack + marker->depth;
}

/* `tagged` is a constant, so that a heap without tags has fewer values to keep in registers. */
NP_ALWAYS_INLINE size_t drain(np_marker *marker, size_t budget, bool tagged) {
  np_shader shader = np_shader_of(marker);
  size_t targets[NP_MOST_TARGETS];
  np_entry entries[BATCH];
  fetched waiting = {.entries = entries};
  size_t cost = 0;
  while (cost < budget) {
    if (waiting.taken == waiting.added)
      fetch(&shader, marker, &waiting);
    if (waiting.taken == waiting.added)
      break;
    make_room(&shader, marker);
    batch scanned = {.targets = targets, .budget = budget - cost};
    const np_entry *deepest = marker->stack + NP_DEEPEST;
    /* A list has no batches to gain from. */
    np_entry other = marker->locality >= 0 || waiting.added - waiting.taken == 1
                         ? scan_batch(&shader, &scanned, &waiting, deepest, true, tagged)
                         : scan_batch(&shader, &scanned, &waiting, deepest, false, tagged);
    fetch(&shader, marker, &waiting);
    marker->locality = next_locality(marker->locality, &scanned);
    cost += scanned.cost;
    make_room(&shader, marker);
    np_shade_all(&shader, targets, scanned.count);
    if (other) {
      np_shader_save(&shader, marker);
      cost += np_scan_entry(marker, other);
      shader.top = marker->stack + marker->depth;
      shader.marked_bytes = marker->marked_bytes;
    }
  }
  make_room(&shader, marker);
  while (waiting.added != waiting.taken)
    *shader.top++ = entries[--waiting.added % BATCH];
  np_shader_save(&shader, marker);
  return cost;
}

__attribute__((noinline)) static size_t drain_tagged(np_marker *marker, size_t budget) {
  return drain(marker, budget, true);
}

__attribute__((noinline)) static size_t drain_untagged(np_marker *marker, size_t budget) {
  return drain(marker, budget, false);
}

size_t np_drain(np_marker *marker, size_t budget) {
  bool tagged = marker->visitor.decoder->address_mask != UINT64_MAX;
  return (tagged ? drain_tagged : drain_untagged)(marker, budget);
}
