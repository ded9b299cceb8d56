#include "collector/marker.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
  PIECE_WORDS = 64,
  LEAST_SPLIT_WORDS = 16 * PIECE_WORDS,
  PREFETCHED = 16, /* entries whose memory is on its way */
  DELAYED = 16,    /* words whose side tables are */
  /* Above this depth there may be no room for a piece's targets, a window's cells, and then what is
     prefetched or delayed. */
  DEEPEST = NP_MARKER_ENTRIES - 2 * PIECE_WORDS - 2 * 64 - 1 - PREFETCHED - 2 * DELAYED,
  LEAST_COST = 16,
  WAVES_BEFORE_FETCHING = 2,
  MOST_FETCHED = 4096 /* bytes */
};

/* What the inner loop needs, copied so that it can stay in registers across atomic operations. */
typedef struct {
  np_decoder decoder;
  const uint8_t *condemned;
  np_block *blocks;
  _Atomic uint64_t *white;
  np_scope scope;
  np_entry *top;
  uint64_t marked_bytes;
} registers;

ALWAYS_INLINE registers load_registers(np_marker *marker) {
  const np_space *space = &marker->queue->heap->space;
  np_scope scope = marker->queue->scope;
  const np_decoder *decoder = &space->decoder;
  return (registers){{decoder->tag_mask, decoder->tag_value, decoder->address_mask, decoder->base,
                      np_extent(decoder), NULL},
                     space->condemned[scope],
                     space->blocks,
                     space->white[scope],
                     scope,
                     marker->stack + marker->depth,
                     marker->marked_bytes};
}

ALWAYS_INLINE void save_registers(np_marker *marker, const registers *state) {
  marker->depth = (size_t)(state->top - marker->stack);
  marker->marked_bytes = state->marked_bytes;
}

/* True if this call is the one that marked the cell. */
ALWAYS_INLINE bool try_mark(_Atomic uint64_t *block_white, size_t cell) {
  _Atomic uint64_t *white = &block_white[cell / 64];
  /* Sequentially consistent with has_waiters: see ephemerons.h. */
  return NP_GET(*white) >> cell % 64 & 1 && atomic_fetch_and(white, ~np_bit(cell)) & np_bit(cell);
}

ALWAYS_INLINE bool has_waiters(const registers *state, const np_block *block) {
  return __builtin_expect(atomic_load(&block->has_waiters[state->scope]), 0);
}

/* Pushes at most two entries. */
ALWAYS_INLINE void shade(registers *state, size_t offset) {
  size_t index = offset >> NP_BLOCK_SHIFT;
  uint8_t condemned = state->condemned[index];
  if (condemned == NP_NOT_CONDEMNED)
    return;
  size_t in_span = offset % NP_BLOCK_SIZE;
  if (__builtin_expect(condemned == NP_CONDEMNED_TAIL, 0)) {
    index = state->blocks[index].head;
    in_span = np_granule_start(offset) - (index << NP_BLOCK_SHIFT);
  }
  const np_block *block = &state->blocks[index];
  size_t cell = np_divide_by(block->reciprocal, in_span);
  if (!try_mark(state->white + index * NP_BITMAP_WORDS, cell))
    return;
  size_t cell_size = NP_GET(block->cell_size);
  state->marked_bytes += cell_size;
  size_t start = (index << NP_BLOCK_SHIFT) + cell * cell_size;
  if (has_waiters(state, block))
    *state->top++ = np_entry_of(start, NP_ENTRY_KEY);
  if (block->scan_method != NP_SCAN_NOTHING)
    *state->top++ = np_entry_of(start, NP_ENTRY_CELL);
}

/* Offsets that are still to be shaded. In a large heap a target's descriptor and then its white bit
 * are each a cache miss, and no two of those could overlap across the atomic operation. */
typedef struct {
  size_t offsets[DELAYED];
  size_t added, taken;
} delay_line;

ALWAYS_INLINE void shade_later(registers *state, delay_line *line, size_t offset) {
  if (state->condemned[np_block_of(offset)] == NP_NOT_CONDEMNED)
    return;
  __builtin_prefetch(&state->blocks[np_block_of(offset)]);
  if (line->added - line->taken == DELAYED)
    shade(state, line->offsets[line->taken++ % DELAYED]);
  if (line->added - line->taken >= DELAYED / 2) {
    size_t halfway = line->offsets[(line->added - DELAYED / 2) % DELAYED];
    size_t index = np_block_of(halfway);
    size_t cell =
        np_divide_by(state->blocks[state->blocks[index].head].reciprocal, halfway % NP_BLOCK_SIZE);
    __builtin_prefetch((const void *)(state->white + index * NP_BITMAP_WORDS + cell / 64), 1);
  }
  line->offsets[line->added++ % DELAYED] = offset;
}

ALWAYS_INLINE void shade_delayed(registers *state, delay_line *line) {
  while (line->taken != line->added)
    shade(state, line->offsets[line->taken++ % DELAYED]);
}

/* Not below the extent if the word points elsewhere. */
ALWAYS_INLINE size_t offset_in(const registers *state, const uint64_t *slot, bool tagged) {
  uint64_t word = np_slot_read(slot);
  return tagged ? np_word_offset(&state->decoder, word) : word - state->decoder.base;
}

/* Hands over the oldest entries. Without a chunk to put them in, notes their addresses instead. */
static void spill(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  size_t count = np_min(marker->depth, NP_CHUNK_ENTRIES);
  np_chunk *chunk = np_chunk_take(queue->chunks);
  if (chunk) {
    chunk->count = count;
    memcpy(chunk->entries, marker->stack, count * sizeof(np_entry));
    np_mark_queue_publish(queue, chunk);
  } else {
    for (size_t i = 0; i < count; i++)
      np_mark_queue_overflow(queue, marker->stack[i]);
  }
  marker->depth -= count;
  memmove(marker->stack, marker->stack + count, marker->depth * sizeof(np_entry));
}

static void make_room(np_marker *marker) {
  while (marker->depth > DEEPEST)
    spill(marker);
}

void np_marker_push(np_marker *marker, np_entry entry) {
  make_room(marker);
  marker->stack[marker->depth++] = entry;
}

static void shade_found(neap_visitor *visitor, size_t offset) {
  np_marker *marker = (np_marker *)visitor;
  make_room(marker);
  registers state = load_registers(marker);
  shade(&state, offset);
  save_registers(marker, &state);
}

/* Scans a piece, and returns whether there is more. A resumed stack was a root at the snapshot, or
 * was logged when it was resumed. */
static bool scan_stack(np_marker *marker, np_stack_object *stack) {
  const np_mark_queue *queue = marker->queue;
  np_visit_word(&marker->visitor, np_slot_read(&stack->object));
  np_stack_lock(stack);
  size_t *done = np_stack_progress(stack, queue->scope, queue->epoch);
  if (!stack->values.resumed && *done != SIZE_MAX) {
    size_t end = *done + PIECE_WORDS;
    np_stack_visit(stack, *done, end, &marker->visitor);
    *done = end < np_stack_words(stack) ? end : SIZE_MAX;
  }
  bool more = !stack->values.resumed && *done != SIZE_MAX;
  np_stack_unlock(stack);
  return more;
}

static void shade_piece(np_marker *marker, const uint64_t *words, uint64_t mask) {
  make_room(marker);
  registers state = load_registers(marker);
  bool tagged = state.decoder.address_mask != UINT64_MAX;
  delay_line line;
  line.added = line.taken = 0;
  for (; mask; mask &= mask - 1) {
    size_t offset = offset_in(&state, words + np_lowest_bit(mask), tagged);
    if (offset < state.decoder.extent)
      shade_later(&state, &line, offset);
  }
  shade_delayed(&state, &line);
  save_registers(marker, &state);
}

static void scan_layout(np_marker *marker, const np_layout *layout, const uint64_t *object,
                        size_t first, size_t end) {
  for (size_t word = first; word < end; word += PIECE_WORDS)
    shade_piece(marker, object + word, np_layout_mask(layout, word) & np_low_bits(end - word));
}

static size_t slot_words(const np_block *block, const np_layout *layout) {
  return layout->tail ? block->cell_size / 8 : layout->fixed_bits;
}

static bool is_opaque(const np_marker *marker, const neap_type *type) {
  return (type->trace || type->kind == NP_STACK) && NP_GET(marker->queue->access) != NP_BY_SNAPSHOT;
}

static void scan_opaque(np_marker *marker, const np_block *block, uint64_t *object) {
  np_mark_queue *queue = marker->queue;
  const neap_type *type = np_block_type(block);
  scan_layout(marker, &type->strong, object, 0, slot_words(block, &type->strong));
  __atomic_store_n(&queue->has_opaque[block->head], true, __ATOMIC_RELAXED);
  if (NP_GET(queue->access) == NP_BESIDE_PROGRAM)
    return;
  np_lock(&queue->opaque_lock);
  np_visit_opaque(type, object, &marker->visitor);
  np_unlock(&queue->opaque_lock);
}

static void scan_special(np_marker *marker, const np_block *block, uint64_t *object) {
  const neap_type *type = np_block_type(block);
  if (is_opaque(marker, type)) {
    scan_opaque(marker, block, object);
  } else if (type->kind == NP_STACK) {
    while (scan_stack(marker, (np_stack_object *)object)) /* for a dirty card */
      np_share_processor(marker->queue->heap);
  } else if (type->kind == NP_EPHEMERON) {
    np_ephemeron_scan(marker, (neap_ephemeron *)object);
  } else {
    scan_layout(marker, &type->strong, object, 0, slot_words(block, &type->strong));
    type->trace(object, &marker->visitor, type->data);
  }
}

void np_marker_scan(np_marker *marker, const np_block *block, uint64_t *object, size_t first,
                    size_t end) {
  if (block->scan_method == NP_SCAN_SPECIAL)
    scan_special(marker, block, object);
  else if (block->scan_method != NP_SCAN_NOTHING)
    scan_layout(marker, &np_block_type(block)->strong, object, first, end);
}

/* The words that an entry for a long cell stands for. */
typedef struct {
  const np_block *block;
  size_t start; /* the cell's offset */
  size_t first, end;
} stretch;

static stretch stretch_of(const np_space *space, np_entry entry) {
  np_cell cell = np_cell_of(space, np_entry_offset(entry));
  const np_block *block = &space->blocks[cell.block];
  size_t start = np_cell_offset(space, cell);
  size_t first = (np_entry_offset(entry) - start) / 8;
  size_t stop = (first | np_low_bits(np_entry_reach(entry))) + 1;
  return (stretch){block, start, first,
                   np_min(stop, slot_words(block, &np_block_type(block)->strong))};
}

/* Everything but a short cell that starts in a head. Returns its cost. */
__attribute__((noinline)) static size_t process_rare(np_marker *marker, np_entry entry) {
  const np_space *space = &marker->queue->heap->space;
  size_t offset = np_entry_offset(entry);
  if (np_entry_kind_of(entry) == NP_ENTRY_RAW) {
    shade_found(&marker->visitor, offset);
    return LEAST_COST;
  }
  if (np_entry_kind_of(entry) == NP_ENTRY_KEY) {
    size_t woken = np_ephemerons_wake(marker, offset);
    if (woken == NP_MOST_WOKEN)
      np_marker_push(marker, entry);
    return LEAST_COST * (1 + woken);
  }

  stretch rest = stretch_of(space, entry);
  uint64_t *object = (void *)(space->base + rest.start);
  const neap_type *type = np_block_type(rest.block);
  if (type->kind == NP_STACK && !is_opaque(marker, type)) {
    if (scan_stack(marker, (np_stack_object *)object))
      np_marker_push(marker, entry);
    return PIECE_WORDS * 8;
  }
  if (rest.block->scan_method == NP_SCAN_SPECIAL) {
    scan_special(marker, rest.block, object);
    return LEAST_COST + rest.block->cell_size;
  }
  size_t end = np_min(rest.first + PIECE_WORDS, rest.end);
  if (end < rest.end)
    np_marker_push(marker, np_piece_of(rest.start + end * 8, np_entry_reach(entry)));
  scan_layout(marker, &type->strong, object, rest.first, end);
  return (end - rest.first) * 8;
}

/* The 64 cells that one word of a block's white bits stands for, as far as they start in its head.
 * Objects that were allocated together tend to point to one another, so those are marked in a copy
 * of the word. Two markers may then both scan a cell, but only one of them counts it. */
typedef struct {
  const np_block *block;
  size_t cell_size;
  size_t start, bytes; /* an offset, and a length */
  _Atomic uint64_t *shared;
  uint64_t was_white, white, grey;
} window;

ALWAYS_INLINE window open_window(const registers *state, size_t offset) {
  size_t index = np_block_of(offset);
  const np_block *block = &state->blocks[index];
  size_t cell_size = NP_GET(block->cell_size);
  size_t cell = np_divide_by(block->reciprocal, offset % NP_BLOCK_SIZE);
  size_t start = offset - cell % 64 * cell_size;
  _Atomic uint64_t *shared = state->white + index * NP_BITMAP_WORDS + cell / 64;
  uint64_t white = NP_GET(*shared);
  size_t bytes = np_min(64 * cell_size, NP_BLOCK_SIZE - start % NP_BLOCK_SIZE);
  return (window){block, cell_size, start, bytes, shared, white, white, np_bit(cell)};
}

/* Waves go through memory in no order that the processor could foresee. */
ALWAYS_INLINE void fetch_window(const registers *state, const window *cells) {
  if (!cells->white || cells->bytes > MOST_FETCHED)
    return;
  const char *start = (const char *)state->decoder.base + cells->start;
  const char *last = start + np_highest_bit(cells->white) * cells->cell_size;
  for (const char *line = start + np_lowest_bit(cells->white) * cells->cell_size; line <= last;
       line += NP_CACHE_LINE)
    __builtin_prefetch(line);
}

ALWAYS_INLINE void push_cells(registers *state, const window *cells, uint64_t bits,
                              np_entry_kind kind) {
  for (; bits; bits &= bits - 1)
    *state->top++ = np_entry_of(cells->start + np_lowest_bit(bits) * cells->cell_size, kind);
}

/* Pushes at most two entries for each cell. */
ALWAYS_INLINE void close_window(registers *state, const window *cells) {
  uint64_t marked = cells->was_white & ~cells->white;
  if (!marked)
    return;
  /* Sequentially consistent with has_waiters, as in try_mark. */
  uint64_t contested = marked & ~atomic_fetch_and(cells->shared, ~marked);
  state->marked_bytes += np_count_bits(marked & ~contested) * cells->cell_size;
  if (has_waiters(state, cells->block))
    push_cells(state, cells, marked, NP_ENTRY_KEY);
  push_cells(state, cells, cells->grey, NP_ENTRY_CELL);
}

/* Scans a short cell, and all that it leads to inside its window. That goes in waves, so that the
 * processor can work on several cells at once. Returns the cost. */
ALWAYS_INLINE size_t scan_window(registers *state, delay_line *line, const np_marker *marker,
                                 np_entry entry, size_t budget, bool tagged) {
  window cells = open_window(state, np_entry_offset(entry));
  uint64_t slot_mask = cells.block->slot_mask;
  uint32_t reciprocal = cells.block->reciprocal;
  size_t scan_cost = cells.block->scan_cost;
  size_t cost = 0;
  uint64_t wave = 0;
  size_t waves = 0;
  do {
    if (!wave) {
      wave = cells.grey;
      cells.grey = 0;
      if (++waves == WAVES_BEFORE_FETCHING)
        fetch_window(state, &cells);
    }
    const uint64_t *words =
        (const void *)(state->decoder.base + cells.start + np_lowest_bit(wave) * cells.cell_size);
    wave &= wave - 1;
    for (uint64_t mask = slot_mask; mask; mask &= mask - 1) {
      size_t offset = offset_in(state, words + np_lowest_bit(mask), tagged);
      if (offset - cells.start < cells.bytes) {
        uint64_t found = cells.white & np_bit(np_divide_by(reciprocal, offset - cells.start));
        cells.white ^= found;
        cells.grey |= found;
      } else if (offset < state->decoder.extent) {
        shade_later(state, line, offset);
      }
    }
    cost += scan_cost;
  } while ((wave | cells.grey) && cost < budget && state->top <= marker->stack + DEEPEST);
  cells.grey |= wave;
  close_window(state, &cells);
  return cost;
}

/* A cell that points only to other blocks is not worth a window. Returns the cost. */
ALWAYS_INLINE size_t scan_short(registers *state, delay_line *line, const np_marker *marker,
                                const np_block *block, np_entry entry, size_t budget, bool tagged) {
  size_t start = np_entry_offset(entry);
  const uint64_t *words = (const void *)(state->decoder.base + start);
  for (uint64_t mask = block->slot_mask; mask; mask &= mask - 1) {
    size_t offset = offset_in(state, words + np_lowest_bit(mask), tagged);
    if ((offset ^ start) < NP_BLOCK_SIZE)
      return scan_window(state, line, marker, entry, budget, tagged);
    if (offset < state->decoder.extent)
      shade_later(state, line, offset);
  }
  return block->scan_cost;
}

/* Works through the marker's own stack. Returns the cost. `tagged` is a constant, so that a heap
 * without tags has fewer values to keep in registers. */
ALWAYS_INLINE size_t drain(np_marker *marker, size_t budget, bool tagged) {
  registers state = load_registers(marker);
  const char *base = (const char *)state.decoder.base;
  np_entry queue[PREFETCHED];
  delay_line line;
  line.added = line.taken = 0;
  size_t added = 0;
  size_t taken = 0;
  size_t cost = 0;
  while (cost < budget) {
    while (added - taken < PREFETCHED && state.top != marker->stack) {
      np_entry next = *--state.top;
      if (np_entry_kind_of(next) == NP_ENTRY_RAW && state.top < marker->stack + DEEPEST &&
          cost < budget) {
        shade(&state, np_entry_offset(next));
        cost += LEAST_COST;
        continue;
      }
      __builtin_prefetch(base + np_entry_offset(next));
      queue[added++ % PREFETCHED] = next;
    }
    if (added - taken < PREFETCHED / 2 && line.taken != line.added && state.top == marker->stack) {
      shade(&state, line.offsets[line.taken++ % DELAYED]);
      continue;
    }
    if (taken == added)
      break;
    np_entry entry = queue[taken++ % PREFETCHED];
    size_t offset = np_entry_offset(entry);
    const np_block *block = &state.blocks[np_block_of(offset)];
    if (__builtin_expect(
            np_entry_kind_of(entry) == NP_ENTRY_CELL && block->scan_method == NP_SCAN_MASK, 1)) {
      if (__builtin_expect(state.top > marker->stack + DEEPEST, 0)) {
        save_registers(marker, &state);
        make_room(marker);
        state.top = marker->stack + marker->depth;
      }
      cost += scan_short(&state, &line, marker, block, entry, budget - cost, tagged);
    } else {
      save_registers(marker, &state);
      cost += process_rare(marker, entry);
      state.top = marker->stack + marker->depth;
      state.marked_bytes = marker->marked_bytes;
    }
  }
  shade_delayed(&state, &line);
  while (added != taken)
    *state.top++ = queue[--added % PREFETCHED];
  save_registers(marker, &state);
  return cost;
}

__attribute__((noinline)) static size_t drain_tagged(np_marker *marker, size_t budget) {
  return drain(marker, budget, true);
}

__attribute__((noinline)) static size_t drain_untagged(np_marker *marker, size_t budget) {
  return drain(marker, budget, false);
}

static bool take_shared(np_marker *marker) {
  np_chunk *chunk = np_mark_queue_take(marker->queue);
  if (!chunk)
    return false;
  marker->depth = chunk->count;
  memcpy(marker->stack, chunk->entries, chunk->count * sizeof(np_entry));
  np_chunk_give(marker->queue->chunks, chunk);
  return true;
}

/* Shortens a long piece, and returns an entry for what it cut off; or else 0. */
static np_entry split(const np_space *space, np_entry *entry) {
  if (np_entry_kind_of(*entry) != NP_ENTRY_PIECE)
    return 0;
  stretch rest = stretch_of(space, *entry);
  if (rest.end - rest.first < LEAST_SPLIT_WORDS)
    return 0;
  unsigned reach = np_highest_bit(rest.first ^ (rest.end - 1));
  size_t middle = (rest.end - 1) & ~np_low_bits(reach);
  np_entry upper = np_piece_of(rest.start + middle * 8, np_entry_reach(*entry));
  *entry = np_piece_of(np_entry_offset(*entry), reach);
  return upper;
}

/* Offers other markers about half of the work. The oldest entries stand for nearly all of it, so
 * handing those over would only have the markers take turns. */
static void share(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  np_chunk *chunk = np_chunk_take(queue->chunks);
  if (!chunk)
    return;
  size_t kept = 0;
  for (size_t i = 0; i < marker->depth; i++) {
    np_entry entry = marker->stack[i];
    bool room = chunk->count < NP_CHUNK_ENTRIES;
    np_entry upper = room ? split(&queue->heap->space, &entry) : 0;
    if (upper)
      chunk->entries[chunk->count++] = upper;
    if (room && !upper && i % 2 == 1)
      chunk->entries[chunk->count++] = entry;
    else
      marker->stack[kept++] = entry;
  }
  marker->depth = kept;
  if (chunk->count > 0)
    np_mark_queue_publish(queue, chunk);
  else
    np_chunk_give(queue->chunks, chunk);
}

static void report_progress(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  bool reviving = np_heap_phase(queue->heap, queue->scope) == NP_PHASE_REVIVE;
  NP_ADD(*(reviving ? &queue->revived_bytes : &queue->marked_bytes), marker->marked_bytes);
  marker->marked_bytes = 0;
}

bool np_marker_work(np_marker *marker, size_t budget) {
  bool tagged = marker->visitor.decoder->address_mask != UINT64_MAX;
  size_t cost = 0;
  while (cost < budget && (marker->depth > 0 || take_shared(marker)))
    cost += (tagged ? drain_tagged : drain_untagged)(marker, budget - cost);
  marker->cost += cost;
  report_progress(marker);
  if (marker->depth > 0 && !NP_GET(marker->queue->grey))
    share(marker);
  return cost >= budget;
}

static void begin(np_marker *marker, np_mark_queue *queue) {
  marker->visitor = (neap_visitor){.decoder = &queue->heap->space.decoder, .found = shade_found};
  marker->queue = queue;
  marker->marked_bytes = 0;
  marker->cost = 0;
  marker->depth = 0;
}

static void hand_back(np_marker *marker) {
  while (marker->depth > 0)
    spill(marker);
  report_progress(marker);
}

bool np_marker_join(np_marker *marker, np_mark_queue *queue, bool helper) {
  begin(marker, queue);
  return np_mark_queue_join(queue, helper);
}

void np_marker_leave(np_marker *marker) {
  hand_back(marker);
  np_mark_queue_leave(marker->queue);
}

void np_shade_words(np_mark_queue *queue, const uint64_t *words, size_t count) {
  np_marker marker;
  begin(&marker, queue);
  for (size_t word = 0; word < count; word += PIECE_WORDS)
    shade_piece(&marker, words + word, np_low_bits(count - word));
  hand_back(&marker);
}
