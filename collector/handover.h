/* What the mutators hand over to a cycle at its snapshot: their young blocks and their roots. For
 * most that happens after the pause, as a duty of runtime/heap/roster.h.
 *
 * An eden takes the roots only of those that have run since the last snapshot. The others' can
 * refer to nothing that it condemns.
 *
 * All that holds only if a thread's locals stay as they are while it does not run. Release 1.0 did
 * not ask that: a worker could leave its result in a local of the thread that waits for it. So the
 * C stacks are treated as shared for as far as that is cheap, or at any price with
 * shared-stacks=on.
 */
#ifndef NP_COLLECTOR_HANDOVER_H
#define NP_COLLECTOR_HANDOVER_H

#include "collector/cycle.h"

/* Bytes of all C stacks together, up to which the pause reads them, and up to which every eden
 * does. The first is safe whatever other threads do to them. The second is if they only add
 * references. */
enum { NP_STACKS_IN_PAUSE = 64 * 1024, NP_STACKS_IN_EVERY_EDEN = 1024 * 1024 };

/* Just before the start pause. */
void np_handover_prepare(const np_cycle *cycle);
/* In the start pause, once the epoch has moved on. Takes the callbacks' roots. */
void np_handover_begin(const np_stopped_world *stopped, np_cycle *cycle);
/* After that pause. Returns once the cycle has all its young blocks. */
void np_handover_await_blocks(np_cycle *cycle);
/* Takes the roots of one more mutator, and returns false once the cycle has them all. */
bool np_handover_step(np_cycle *cycle);

#endif
