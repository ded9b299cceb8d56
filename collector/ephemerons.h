/* An ephemeron that is reached before its key waits in a table under that key, and marking the key
 * wakes it. Each is handled at most twice, so a chain in any order takes linear time.
 *
 * One marker may be adding a waiter while another marks the key. The first sets the block's
 * has_waiters and then tests the white bit; the second clears the bit and then tests the flag. All
 * four are sequentially consistent, so at least one of them sees the other. */
#ifndef NP_COLLECTOR_EPHEMERONS_H
#define NP_COLLECTOR_EPHEMERONS_H

#include "runtime/os/sync.h"

typedef struct np_marker np_marker;

/* A hash table that is chained through the ephemerons, so it takes at most 8 bytes for each. */
typedef struct {
  np_mutex lock; /* guards the rest, and the ephemerons' next_waiting */
  neap_ephemeron **chains;
  size_t capacity, count;
} np_waiters;

void np_ephemeron_scan(np_marker *marker, neap_ephemeron *ephemeron);
/* Shades the values of those that wait for the cell at `key`. Returns how many there were. */
size_t np_ephemerons_wake(np_marker *marker, size_t key);
/* Once marking and revival are over: clears those that still wait, and frees the table. */
void np_ephemerons_clear(np_waiters *waiters);

#endif
