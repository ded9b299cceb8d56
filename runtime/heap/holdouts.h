/* Who is to blame when a pause does not happen.
 *
 * A thread that has not stopped may only be waiting for a processor, and then it is right to wait
 * for it, however long that takes. But one that computes or sleeps with no safepoint, or inside a
 * deferral, may be waiting for another mutator, and then waiting for it would never end. The kernel
 * tells them apart: a thread is *at fault* once it has used 50 ms of processor time, or been asleep
 * for as long, since a pause began to wait for it. */
#ifndef NP_HEAP_HOLDOUTS_H
#define NP_HEAP_HOLDOUTS_H

#include "runtime/heap/world.h"

/* A pause has been posted; a mutator has answered. */
void np_holdouts_expect(np_world *world) NP_HOLDS(np_world_lock);
void np_holdouts_acquit(np_world *world, neap_mutator *mutator) NP_HOLDS(np_world_lock);

/* For a thread that is waiting for a cycle, and holds no lock. It should call now and then. */

/* Whether a pause is waiting for a thread that is at fault. */
bool np_holdouts_at_fault(neap_heap *heap);
/* Names each such thread in a warning, once, if the pause has waited for seconds. */
void np_holdouts_complain(neap_heap *heap);

#endif
