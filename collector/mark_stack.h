/* The grey entries that one marker holds. */
#ifndef NP_COLLECTOR_MARK_STACK_H
#define NP_COLLECTOR_MARK_STACK_H

#include "collector/mark_queue.h"

enum {
  NP_MARKER_ENTRIES = 640,
  NP_MOST_PUSHED = 256, /* in one step */
  NP_DEEPEST = NP_MARKER_ENTRIES - NP_MOST_PUSHED
};

typedef struct np_marker {
  neap_visitor visitor; /* shades each word that it is shown */
  np_mark_queue *queue;
  uint64_t marked_bytes; /* not added to the queue's yet */
  uint64_t cost;         /* of all its work, in bytes scanned */
  int locality;          /* see drain.c */
  size_t shelf;
  np_chunk *spares; /* empty */
  size_t spare_count;
  size_t depth;
  np_entry stack[NP_MARKER_ENTRIES];
} np_marker;

/* An empty chunk, or NULL at the limit. */
np_chunk *np_marker_get_chunk(np_marker *marker);
/* Takes a chunk back, and offers its entries if it has any. */
void np_marker_put_chunk(np_marker *marker, np_chunk *chunk);
/* Fills an empty stack from a shelf. False if no work is on offer. */
bool np_marker_refill(np_marker *marker);
/* Hands over all that it holds. */
void np_marker_unload(np_marker *marker);

/* Hands over the oldest entries. Without a chunk to put them in, notes their addresses instead. */
void np_marker_spill(np_marker *marker);
void np_marker_push(np_marker *marker, np_entry entry);

/* For a step. */
static inline void np_marker_make_room(np_marker *marker) {
  while (marker->depth > NP_DEEPEST)
    np_marker_spill(marker);
}

#endif
