/* What the mutators hand over to a cycle at its snapshot: their young blocks and their roots. For
 * most that happens after the pause, as a duty of runtime/heap/roster.h.
 *
 * An eden takes the roots only of those that have run since the last snapshot. The others' can
 * refer to nothing that it condemns. */
#ifndef NP_COLLECTOR_HANDOVER_H
#define NP_COLLECTOR_HANDOVER_H

#include "collector/cycle.h"

/* In the start pause, once the epoch has moved on. Takes the callbacks' roots. */
void np_handover_begin(const np_stopped_world *stopped, np_cycle *cycle);
/* After that pause. Returns once the cycle has all its young blocks. */
void np_handover_await_blocks(np_cycle *cycle);
/* Takes the roots of one more mutator, and returns false once the cycle has them all. */
bool np_handover_step(np_cycle *cycle);

#endif
