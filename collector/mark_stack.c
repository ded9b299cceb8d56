#include "collector/mark_stack.h"

#include <string.h>

/* A marker keeps a few chunks for itself, unless the heap may have only a few. */
enum { MOST_SPARES = 8, CAPACITY_PER_SPARE = 256 };

np_chunk *np_marker_get_chunk(np_marker *marker) {
  np_chunk *chunk = marker->spares;
  if (!chunk)
    return np_chunk_take(marker->queue->chunks);
  marker->spares = chunk->next;
  marker->spare_count--;
  return chunk;
}

void np_marker_put_chunk(np_marker *marker, np_chunk *chunk) {
  np_chunks *chunks = marker->queue->chunks;
  if (chunk->count > 0 && !np_mark_queue_publish(marker->queue, marker->shelf, chunk))
    return;
  if (marker->spare_count >= np_min(MOST_SPARES, chunks->capacity / CAPACITY_PER_SPARE)) {
    np_chunk_give(chunks, chunk);
    return;
  }
  chunk->count = 0;
  chunk->next = marker->spares;
  marker->spares = chunk;
  marker->spare_count++;
}

bool np_marker_refill(np_marker *marker) {
  np_chunk *chunk = np_shelves_take(&marker->queue->shelves, marker->shelf);
  if (!chunk)
    return false;
  marker->depth = chunk->count;
  memcpy(marker->stack, chunk->entries, chunk->count * sizeof(np_entry));
  chunk->count = 0;
  np_marker_put_chunk(marker, chunk);
  return true;
}

void np_marker_unload(np_marker *marker) {
  while (marker->depth > 0)
    np_marker_spill(marker);
  while (marker->spares)
    np_chunk_give(marker->queue->chunks, np_marker_get_chunk(marker));
}

void np_marker_spill(np_marker *marker) {
  np_mark_queue *queue = marker->queue;
  size_t count = np_min(marker->depth, NP_CHUNK_ENTRIES);
  np_chunk *chunk = np_marker_get_chunk(marker);
  if (chunk) {
    chunk->count = count;
    memcpy(chunk->entries, marker->stack, count * sizeof(np_entry));
    np_marker_put_chunk(marker, chunk);
  } else {
    for (size_t i = 0; i < count; i++)
      np_mark_queue_overflow(queue, marker->stack[i]);
  }
  marker->depth -= count;
  memmove(marker->stack, marker->stack + count, marker->depth * sizeof(np_entry));
}

void np_marker_push(np_marker *marker, np_entry entry) {
  np_marker_make_room(marker);
  marker->stack[marker->depth++] = entry;
}
