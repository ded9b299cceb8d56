#include "runtime/api/stacks.h"

#include "audit/verifier/suspended.h"
#include "audit/verifier/verifier.h"
#include "collector/barrier.h"
#include "runtime/os/report.h"

void np_stack_resume(neap_mutator *mutator, np_stack_object *stack) {
  neap_stack *values = &stack->values;
  np_stack_lock(stack);
  NP_REQUIRE(!values->resumed, "stack %p was resumed while it was running", (void *)stack);
  np_stack_debt debt = np_stack_take_debt(mutator->heap, stack);
  if (values->base)
    *values->top_at = values->top;
  values->resumed = true;
  stack->native.pointer = stack->native.high;
  np_stack_unlock(stack);
  np_log_stack(mutator, &debt);
  np_verifier_stack_resumed(mutator->heap, stack);
}

void np_stack_suspend(neap_mutator *mutator, np_stack_object *stack,
                      const np_native_stack *frames) {
  neap_stack *values = &stack->values;
  if (values->base)
    values->top = *values->top_at;
  np_verifier_stack_suspending(mutator->heap, stack);
  np_verifier_begin_write(mutator->heap);
  np_remember(mutator, (const uint64_t *)stack); /* the card that the inline switch tests */
  np_verifier_end_write(mutator->heap, &stack->object);
  np_stack_lock(stack);
  if (frames)
    stack->native = *frames;
  values->resumed = false;
  np_stack_unlock(stack);
}

void np_stacks_abandon(neap_mutator *mutator) {
  for (neap_stack *values; (values = mutator->head.resumed);) {
    mutator->head.resumed = values->next_resumed;
    np_stack_suspend(mutator, np_stack_of(values), NULL);
  }
  if (mutator->coroutine)
    np_stack_suspend(mutator, &mutator->coroutine->stack, NULL);
  mutator->coroutine = NULL;
}
