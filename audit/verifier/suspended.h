/* The verifier's check that a suspended value stack is written only through the barrier.
 *
 * A resumed stack takes plain stores, so its shadow is a copy of its words and its `top` that is
 * made when it is suspended. Each snapshot, and the next resume, compares the two. A new stack may
 * be filled plainly like any new object, so it has no shadow until it is suspended or meets a
 * snapshot. A store through the barrier updates the shadow, as it does for any slot.
 *
 * All of these ignore coroutines. */
#ifndef NP_AUDIT_VERIFIER_SUSPENDED_H
#define NP_AUDIT_VERIFIER_SUSPENDED_H

#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"

/* For the stack's thread, without the stack's lock. They do nothing without a verifier. */
void np_verifier_stack_made(neap_heap *heap, const np_stack_object *stack);
void np_verifier_stack_suspending(neap_heap *heap, const np_stack_object *stack);
void np_verifier_stack_resumed(neap_heap *heap, const np_stack_object *stack);

/* In the start pause, once the new cells count as allocated. */
void np_verifier_stack_at_snapshot(const neap_heap *heap, const np_stack_object *stack);

#endif
