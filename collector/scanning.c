#include "collector/scanning.h"

#include "collector/shading.h"

enum { LEAST_SPLIT_WORDS = 16 * NP_PIECE_WORDS, MOST_FETCHED_WORDS = 8 * NP_PIECE_WORDS };

void np_shade_found(neap_visitor *visitor, size_t offset) {
  np_marker *marker = (np_marker *)visitor;
  np_marker_make_room(marker);
  np_shader shader = np_shader_of(marker);
  np_shade_all(&shader, &offset, 1);
  np_shader_save(&shader, marker);
}

void np_shade_piece(np_marker *marker, const uint64_t *words, uint64_t mask) {
  np_marker_make_room(marker);
  np_shader shader = np_shader_of(marker);
  size_t targets[NP_PIECE_WORDS];
  size_t count = shader.decoder.address_mask != UINT64_MAX
                     ? np_gather(&shader, targets, 0, words, mask, true)
                     : np_gather(&shader, targets, 0, words, mask, false);
  np_shade_all(&shader, targets, count);
  np_shader_save(&shader, marker);
}

/* Scans a piece, and returns whether there is more. A resumed stack was a root at the snapshot, or
 * was logged when it was resumed. */
static bool scan_stack(np_marker *marker, np_stack_object *stack) {
  const np_mark_queue *queue = marker->queue;
  np_visit_word(&marker->visitor, np_slot_read(&stack->object));
  np_stack_lock(stack);
  size_t *done = np_stack_progress(stack, queue->scope, queue->epoch);
  if (!stack->values.resumed && *done != SIZE_MAX) {
    size_t end = *done + NP_PIECE_WORDS;
    np_stack_visit(stack, *done, end, &marker->visitor);
    *done = end < np_stack_words(stack) ? end : SIZE_MAX;
  }
  bool more = !stack->values.resumed && *done != SIZE_MAX;
  np_stack_unlock(stack);
  return more;
}

static void scan_layout(np_marker *marker, const np_layout *layout, const uint64_t *object,
                        size_t first, size_t end) {
  np_prefetch_range(object + first, 8 * np_min(np_excess(end, first), MOST_FETCHED_WORDS));
  for (size_t word = first; word < end; word += NP_PIECE_WORDS)
    np_shade_piece(marker, object + word, np_layout_mask(layout, word) & np_low_bits(end - word));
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
  marker->cost += 8 * (end - first);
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
} piece;

static piece piece_of(const np_space *space, np_entry entry) {
  np_cell cell = np_cell_of(space, np_entry_offset(entry));
  const np_block *block = &space->blocks[cell.block];
  size_t start = np_cell_offset(space, cell);
  size_t first = (np_entry_offset(entry) - start) / 8;
  size_t stop = (first | np_low_bits(np_entry_reach(entry))) + 1;
  return (piece){block, start, first,
                 np_min(stop, slot_words(block, &np_block_type(block)->strong))};
}

size_t np_scan_entry(np_marker *marker, np_entry entry) {
  const np_space *space = &marker->queue->heap->space;
  size_t offset = np_entry_offset(entry);
  if (np_entry_kind_of(entry) == NP_ENTRY_KEY) {
    size_t woken = np_ephemerons_wake(marker, offset);
    if (woken == NP_MOST_WOKEN)
      np_marker_push(marker, entry);
    return NP_LEAST_COST * (1 + woken);
  }

  piece rest = piece_of(space, entry);
  uint64_t *object = (void *)(space->base + rest.start);
  const neap_type *type = np_block_type(rest.block);
  if (type->kind == NP_STACK && !is_opaque(marker, type)) {
    if (scan_stack(marker, (np_stack_object *)object))
      np_marker_push(marker, entry);
    return NP_PIECE_WORDS * 8;
  }
  if (rest.block->scan_method == NP_SCAN_SPECIAL) {
    scan_special(marker, rest.block, object);
    return NP_LEAST_COST + rest.block->cell_size;
  }
  size_t end = np_min(rest.first + NP_PIECE_WORDS, rest.end);
  if (end < rest.end)
    np_marker_push(marker, np_piece_of(rest.start + end * 8, np_entry_reach(entry)));
  np_prefetch_range(object + end, 8 * np_min(rest.end - end, NP_PIECE_WORDS));
  scan_layout(marker, &type->strong, object, rest.first, end);
  return (end - rest.first) * 8;
}

np_entry np_split_piece(const np_space *space, np_entry *entry) {
  if (np_entry_kind_of(*entry) != NP_ENTRY_PIECE)
    return 0;
  piece rest = piece_of(space, *entry);
  if (rest.end - rest.first < LEAST_SPLIT_WORDS)
    return 0;
  unsigned reach = np_highest_bit(rest.first ^ (rest.end - 1));
  size_t middle = (rest.end - 1) & ~np_low_bits(reach);
  np_entry upper = np_piece_of(rest.start + middle * 8, np_entry_reach(*entry));
  *entry = np_piece_of(np_entry_offset(*entry), reach);
  return upper;
}
