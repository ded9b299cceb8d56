/* The heap's written pages, which stand in for a barrier: see rounds.h.
 *
 * Which pages get protected is a matter of speed alone. One that is left out counts as written, and
 * is scanned again once it is protected, or in the last pause.
 *
 * An *opaque* cell leads to memory that the kernel is not asked about: it has a trace callback, or
 * is a stack. That part of it is read in every pause, like a root. */
#ifndef NP_COLLECTOR_TRACKING_H
#define NP_COLLECTOR_TRACKING_H

#include "collector/marker.h"
#include "runtime/os/writes.h"

enum { NP_TRACKING_BITS = 16 }; /* of side tables, for each block */

struct np_cycle;

/* For whoever runs the cycle. */
typedef struct {
  np_write_watch watch;
  bool is_refused;
  uint8_t *written;      /* for each block, a bit for each eighth that is to be scanned again */
  np_block_index cursor; /* none before this has any; 0 if none at all has */
  size_t written_pages, protected_pages; /* with cells to scan: as the last protecting found */
} np_tracking;

/* Before the tables for cycles are opened. */
void np_tracking_init(np_tracking *tracking, np_space *space, np_mark_queue *queue);
/* It may post a pause. False if writes cannot be tracked. */
bool np_tracking_open(struct np_cycle *cycle);

/* Notes the written pages that may hold slots, and protects them. On failure the watch is closed.
 */
void np_tracking_protect(neap_heap *heap);
/* Notes them and protects nothing. Without a watch, every page counts. */
void np_tracking_survey(const np_stopped_world *stopped);
/* Gives the marker the marked cells of a few of the noted pages. False if there were none. */
bool np_tracking_rescan(np_marker *marker);
/* Shows the visitor what the marked opaque cells lead to. */
void np_tracking_visit_opaque(const np_stopped_world *stopped, neap_visitor *visitor);
/* Once revival is over: lifts the protection. */
void np_tracking_end(neap_heap *heap);

#endif
