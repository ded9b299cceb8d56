/* What coroutines and value stacks have in common. Their words have no barrier while they run, so
 * resuming one stands for overwriting them all and suspending it for storing them all: the first
 * logs, and the second dirties a card. */
#ifndef NP_API_STACKS_H
#define NP_API_STACKS_H

#include "runtime/heap/objects.h"

void np_stack_resume(neap_mutator *mutator, np_stack_object *stack);
/* `frames` is NULL unless it is a coroutine with frames to scan. */
void np_stack_suspend(neap_mutator *mutator, np_stack_object *stack, const np_native_stack *frames);
/* For a mutator that is ending: suspends its value stacks, and its coroutine with no frames. */
void np_stacks_abandon(neap_mutator *mutator);

#endif
