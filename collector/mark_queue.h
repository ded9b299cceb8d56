/* One scope's marking work, which its markers share. Work is *grey*: an object that is marked but
 * not scanned yet, or a word that has not been looked at. The queue also knows when none is left.
 */
#ifndef NP_COLLECTOR_MARK_QUEUE_H
#define NP_COLLECTOR_MARK_QUEUE_H

#include "collector/ephemerons.h"
#include "collector/shelves.h"
#include "runtime/heap/roots.h"

/* How far a pass over the overflow notes has got: see rescan.h. All zeros between passes. */
typedef struct {
  size_t next_word;           /* of the scope's notes, counted over all blocks */
  uint64_t notes;             /* taken from the word before that, and not dealt with yet */
  size_t scan_from, scan_end; /* offsets: what is left to scan of a long cell */
} np_rescan_cursor;

/* Who may mark, and whether they may read what opaque cells lead to: see tracking.h. */
typedef enum {
  NP_BY_SNAPSHOT,    /* the cycle has no rounds, and so no cell is opaque */
  NP_BESIDE_PROGRAM, /* any thread, and none may */
  NP_CONDUCTOR_ONLY, /* it may. No other could be relied on to finish before the pause does */
  NP_ALL_CELLS       /* any thread, one at a time in such a cell */
} np_mark_access;

typedef struct np_mark_queue {
  neap_heap *heap; /* these three are constant */
  np_chunks *chunks;
  np_scope scope;
  uint64_t epoch;        /* of its snapshot. Written in that pause */
  uint64_t oldest_epoch; /* the same, of the full collection around this one if there is one */

  np_shelves shelves;

  _Alignas(NP_CACHE_LINE) np_mutex lock; /* guards the shelves' owners, and the next three */
  np_condition changed;
  _Atomic uint64_t lockings;
  unsigned markers;         /* how many may hold grey entries of their own */
  _Atomic uint64_t changes; /* for the collector to spin on before it sleeps */
  _Atomic bool overflowed;  /* a note was made since the last pass over them began */
  _Atomic uint64_t marked_bytes, revived_bytes;    /* the second are no evidence of live data */
  _Atomic uint64_t root_bytes, outside_root_bytes; /* read so far; and those that are in no cell */

  np_waiters waiters;

  /* For a cycle with rounds. */
  _Atomic np_mark_access access; /* written under the lock */
  np_mutex opaque_lock;
  uint8_t *has_opaque;           /* for each block: such a cell is marked there */
  _Atomic uint64_t proven_bytes; /* see np_live_at_once: as of the end of a round */
  _Atomic uint64_t late_bytes;   /* condemned after the first */

  /* For whoever runs the cycle. */
  np_rescan_cursor rescan;
  bool notes_have_pages; /* there was an overflow since the notes' pages were last released */
} np_mark_queue;

void np_mark_queue_init(np_mark_queue *queue, neap_heap *heap, np_chunks *chunks, np_scope scope);

static inline void np_count_roots(np_mark_queue *queue, uint64_t words, uint64_t words_in_cells) {
  NP_ADD(queue->root_bytes, 8 * words);
  NP_ADD(queue->outside_root_bytes, 8 * (words - words_in_cells));
}

/* How much of `marked` was surely reachable at one instant, the first pause. */
static inline uint64_t np_live_at_once(const np_mark_queue *queue, uint64_t marked) {
  return np_max(NP_GET(queue->proven_bytes), np_excess(marked, NP_GET(queue->late_bytes)));
}

void np_mark_queue_set_access(np_mark_queue *queue, np_mark_access access);

/* A hint, unless every thread that could change it has left or stopped. */
static inline bool np_has_grey(const np_mark_queue *queue) {
  return NP_GET(queue->shelves.chunks) > 0;
}

/* At a cycle's snapshot. */
void np_mark_queue_reset(np_mark_queue *queue);
/* Wakes those who wait for `changed`. */
void np_mark_queue_tell(np_mark_queue *queue);
/* Offers the entries of a chunk that has some. Returns it if it is still the caller's, or NULL. */
np_chunk *np_mark_queue_publish(np_mark_queue *queue, size_t shelf, np_chunk *chunk);
/* For an entry that there is no room for: leaves a note of its address instead, for np_rescan. */
void np_mark_queue_overflow(np_mark_queue *queue, np_entry entry);

/* Turns what it is shown into raw entries, for a scope whose cells are not condemned yet. */
typedef struct {
  neap_visitor visitor;
  np_mark_queue *queue;
  np_chunk *chunk;
} np_copier;

np_copier np_copier_for(np_mark_queue *queue);
void np_copier_finish(np_copier *copier);

/* A marker joins before it takes work. A *helper* is one that the cycle does not wait for
 * otherwise, and is refused unless the phase lets any thread mark, and there is work. */
bool np_mark_queue_join(np_mark_queue *queue, bool helper, size_t *shelf);
void np_mark_queue_leave(np_mark_queue *queue);
/* Waits for shared work (true), or until no marker is left that could share any (false). */
bool np_mark_queue_await_work(np_mark_queue *queue);
/* With the world stopped and the logs flushed: ends marking, unless there is work left. */
bool np_mark_queue_close(const np_stopped_world *stopped, np_mark_queue *queue);

#endif
