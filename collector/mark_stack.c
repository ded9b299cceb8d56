#include "collector/mark_stack.h"

#include <string.h>

void np_marker_spill(np_marker *marker) {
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

void np_marker_push(np_marker *marker, np_entry entry) {
  np_marker_make_room(marker);
  marker->stack[marker->depth++] = entry;
}
