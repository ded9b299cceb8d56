/* How a mutator pays for what it allocates while the heap is in debt (see pacer.h): by marking, or
 * if there is nothing to mark, by waiting.
 *
 * Nothing here has a deadline that lets memory grow. A thread stops waiting only if a real holdout
 * or deferral keeps the world from stopping, because that thread may in turn be waiting for this
 * one. */
#ifndef NP_COLLECTOR_PAYMENT_H
#define NP_COLLECTOR_PAYMENT_H

#include "collector/mark_queue.h"
#include "runtime/heap/heap.h"

/* A safepoint. Starts a cycle if one is due, and pays for all that the mutator has been charged,
 * and for `bytes` that it is about to be. `directory` is where it will look for a span, or NULL.
 * Inside a deferral the payment is left for the next poll.
 */
void np_pay(neap_mutator *mutator, np_directory *directory, uint64_t bytes);

/* Marks until the deadline, or until a pause is wanted. False if it ran out of work. */
bool np_assist(neap_mutator *mutator, np_mark_queue *queue, uint64_t deadline_ns);
/* Tells the pacer that so many bytes are in use at once, which is evidence of live data. */
void np_note_live_object(neap_heap *heap, uint64_t bytes);
/* Brings the next cycle nearer, as allocating that much would. No safepoint: the next poll pays. */
void np_charge(neap_mutator *mutator, uint64_t bytes);
/* The same for memory outside the heap, which the caller has added to its own counter. */
void np_charge_external(neap_mutator *mutator, uint64_t bytes);

/* Small amounts are paid in batches, like cells. */
static inline bool np_payment_is_due(const neap_mutator *mutator) {
  return mutator->unpaid_bytes >= NP_BLOCK_SIZE;
}

#endif
