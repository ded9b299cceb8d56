#include "collector/barrier.h"

static void copy_log(const neap_mutator *mutator, np_mark_queue *queue) {
  np_copier copier = np_copier_for(queue);
  neap_visit(&copier.visitor, mutator->log, mutator->log_count);
  np_copier_finish(&copier);
}

/* Most of what is logged is marked already, or is logged many times over. A thread that left it to
 * the collector to find that out could log faster than the collector reads. */
void np_log_flush(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_step(NP_STEP_LOG_FLUSH);
  for (np_scope scope = 0; scope < NP_SCOPES; scope++) {
    np_mark_queue *queue = &heap->collector->queues[scope];
    if (!np_heap_logs(heap, scope) || mutator->log_count == 0)
      continue;
    if (np_phase_shares_marking(np_heap_phase(heap, scope)))
      np_shade_words(queue, mutator->log, mutator->log_count);
    else
      copy_log(mutator, queue);
  }
  mutator->log_count = 0;
}

np_stack_debt np_stack_take_debt(const neap_heap *heap, np_stack_object *stack) {
  np_changes_note(&heap->collector->changes, NP_CHANGE_STORE);
  np_stack_debt debt = {.heap = heap};
  for (np_scope scope = 0; scope < NP_SCOPES; scope++) {
    debt.first[scope] = SIZE_MAX;
    if (!np_heap_logs(heap, scope))
      continue;
    size_t *done = np_stack_progress(stack, scope, heap->collector->queues[scope].epoch);
    debt.first[scope] = *done;
    debt.words += np_excess(np_stack_words(stack), *done);
    *done = SIZE_MAX;
  }
  if (debt.words > 0) {
    debt.values = stack->values;
    debt.native = stack->native;
  }
  return debt;
}

static void copy_stack(void *context) {
  const np_stack_debt *debt = context;
  const np_stack_object stack = {.values = debt->values, .native = debt->native};
  for (np_scope scope = 0; scope < NP_SCOPES; scope++) {
    if (debt->first[scope] == SIZE_MAX)
      continue;
    np_copier copier = np_copier_for(&debt->heap->collector->queues[scope]);
    np_stack_visit(&stack, debt->first[scope], SIZE_MAX, &copier.visitor);
    np_copier_finish(&copier);
    np_count_roots(copier.queue, copier.visitor.words, copier.visitor.words);
  }
}

void np_log_stack(neap_mutator *mutator, np_stack_debt *debt) {
  if (debt->words > 0)
    np_world_unbroken_call(mutator, 8 * debt->words, copy_stack, debt);
}
