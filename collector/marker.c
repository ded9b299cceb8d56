#include "collector/marker.h"

#include "collector/drain.h"
#include "collector/scanning.h"
#include "collector/shading.h"

/* Offers other markers about half of the work. The oldest entries stand for nearly all of it, so
 * handing those over would only have the markers take turns. */
static void share(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  np_chunk *chunk = np_marker_get_chunk(marker);
  if (!chunk)
    return;
  size_t kept = 0;
  for (size_t i = 0; i < marker->depth; i++) {
    np_entry entry = marker->stack[i];
    bool room = chunk->count < NP_CHUNK_ENTRIES;
    np_entry upper = room ? np_split_piece(&queue->heap->space, &entry) : 0;
    if (upper)
      chunk->entries[chunk->count++] = upper;
    if (room && !upper && i % 2 == 1)
      chunk->entries[chunk->count++] = entry;
    else
      marker->stack[kept++] = entry;
  }
  marker->depth = kept;
  np_marker_put_chunk(marker, chunk);
}

static void report_progress(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  bool reviving = np_heap_phase(queue->heap, queue->scope) == NP_PHASE_REVIVE;
  NP_ADD(*(reviving ? &queue->revived_bytes : &queue->marked_bytes), marker->marked_bytes);
  marker->marked_bytes = 0;
}

bool np_marker_work(np_marker *marker, size_t budget) {
  size_t cost = 0;
  while (cost < budget && (marker->depth > 0 || np_marker_refill(marker)))
    cost += np_drain(marker, budget - cost);
  marker->cost += cost;
  report_progress(marker);
  if (marker->depth > 0 && !np_has_grey(marker->queue))
    share(marker);
  return cost >= budget;
}

static void begin(np_marker *marker, np_mark_queue *queue) {
  marker->visitor = (neap_visitor){.decoder = &queue->heap->space.decoder, .found = np_shade_found};
  marker->queue = queue;
  marker->marked_bytes = 0;
  marker->cost = 0;
  marker->locality = 0;
  marker->shelf = NP_COMMON_SHELF;
  marker->spares = NULL;
  marker->spare_count = 0;
  marker->depth = 0;
}

static void hand_back(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  np_marker_unload(marker);
  report_progress(marker);
  NP_ADD(queue->shelves.all[marker->shelf].cost, marker->cost);
  NP_ADD(queue->heap->counters.marking_cost, marker->cost);
}

bool np_marker_join(np_marker *marker, np_mark_queue *queue, bool helper) {
  begin(marker, queue);
  return np_mark_queue_join(queue, helper, &marker->shelf);
}

void np_marker_leave(np_marker *marker) {
  hand_back(marker);
  np_mark_queue_leave(marker->queue);
}

void np_shade_words(np_mark_queue *queue, const uint64_t *words, size_t count) {
  np_marker marker;
  begin(&marker, queue);
  for (size_t word = 0; word < count; word += NP_PIECE_WORDS)
    np_shade_piece(&marker, words + word, np_low_bits(count - word));
  hand_back(&marker);
}
