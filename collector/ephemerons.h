/* An ephemeron that is reached before its key waits in a table under that key, and marking the key
 * wakes it. Each is handled at most twice, so a chain in any order takes linear time.
 *
 * One marker may be adding a waiter while another marks the key. The first sets the block's
 * has_waiters and then tests the white bit; the second clears the bit and then tests the flag. All
 * four are sequentially consistent, so at least one of them sees the other. */
#ifndef NP_COLLECTOR_EPHEMERONS_H
#define NP_COLLECTOR_EPHEMERONS_H

#include "runtime/heap/visitor.h"

typedef struct np_marker np_marker;
typedef struct np_mark_queue np_mark_queue;

enum { NP_WAITER_SEGMENTS = 40, NP_MOST_WOKEN = 64 };

/* A hash table that is linked through the ephemerons, so it takes about 4 bytes for each key. A
 * chain has one ephemeron for each key, and the others with that key hang from it. The table grows
 * by splitting one chain at a time, so no operation's time depends on its size. */
typedef struct {
  np_mutex lock;                                 /* guards the rest, and the ephemerons' links */
  neap_ephemeron **segments[NP_WAITER_SEGMENTS]; /* of chains; each doubles their number */
  size_t chain_count, key_count;
  _Atomic uint64_t additions; /* in this cycle. Also read without the lock */
} np_waiters;

/* Never 0. Every full collection erases the tags of earlier cycles, so none comes round again. */
static inline uint32_t np_waiting_tag(uint64_t epoch) {
  return (uint32_t)(epoch % UINT32_MAX) + 1;
}

void np_ephemeron_scan(np_marker *marker, neap_ephemeron *ephemeron);
/* Shades the values of up to NP_MOST_WOKEN that wait for the cell at `key`. Returns how many. */
size_t np_ephemerons_wake(np_marker *marker, size_t key);
/* Shows the visitor the values of those that wait for the cell at `key`, and leaves them waiting.
 */
void np_ephemerons_visit_waiting(np_mark_queue *queue, size_t key, neap_visitor *visitor);
/* Once marking and revival are over: clears those that still wait, and frees the table. */
void np_ephemerons_clear(np_mark_queue *queue);

#endif
