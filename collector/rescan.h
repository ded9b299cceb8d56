/* Recovering from a mark stack that could not grow.
 *
 * An entry that fits in no chunk is dropped, and leaves a *note*: one bit for the granule at its
 * address. The entry's kind is lost, but the cell there tells enough. If it is white the entry was
 * a raw word, so it is shaded. Otherwise it is scanned from the note on, which at worst repeats a
 * scan of something reachable. So an overflow costs time, and keeps no garbage alive.
 *
 * A *pass* takes the notes in order of address. It scans a long cell itself, where a marker would
 * push an entry for the rest that could be dropped again. So it may skip the cell's later notes,
 * and many roots that point into one array cost one scan of it. */
#ifndef NP_COLLECTOR_RESCAN_H
#define NP_COLLECTOR_RESCAN_H

#include "collector/marker.h"

/* Turns a bounded number of notes back into work on the marker's stack. False if there were none.
 * For whoever runs the cycle. Marking cannot end in the middle of a pass. */
bool np_rescan(np_marker *marker);

/* Gives back the pages that held notes. No scope is marking. */
void np_rescan_release_notes(neap_heap *heap, np_mark_queue queues[static NP_SCOPES]);

#endif
