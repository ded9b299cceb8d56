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

typedef struct {
  neap_visitor visitor;
  neap_mutator *mutator;
} logging_visitor;

static void log_found(neap_visitor *visitor, size_t offset) {
  np_log_word(((logging_visitor *)visitor)->mutator, visitor->decoder->base + offset);
}

void np_log_stack(neap_mutator *mutator, np_stack_object *stack) {
  const neap_heap *heap = mutator->heap;
  np_changes_note(&heap->collector->changes, NP_CHANGE_STORE);
  bool unscanned = false;
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    if (np_heap_logs(heap, scope)) {
      uint64_t epoch = heap->collector->queues[scope].epoch;
      unscanned |= stack->scanned_epoch[scope] != epoch;
      stack->scanned_epoch[scope] = epoch;
    }
  logging_visitor logging = {{.decoder = &heap->space.decoder, .found = log_found}, mutator};
  if (unscanned)
    np_stack_visit(stack, &logging.visitor);
}
