#include "collector/barrier.h"

void np_log_flush(neap_mutator *mutator, np_tracer *tracer) {
  np_chunk *log = mutator->log[tracer->scope];
  mutator->log[tracer->scope] = NULL;
  np_step(NP_STEP_LOG_FLUSH);
  if (log)
    np_tracer_publish(tracer, log);
}

/* Most of what is logged is marked already. A thread that left it to the collector to find that out
 * could log faster than the collector reads, and marking would never end. */
static void drop_marked(const np_tracer *tracer, np_chunk *log) {
  const np_space *space = &tracer->heap->space;
  size_t kept = 0;
  for (size_t i = 0; i < log->count; i++) {
    np_cell cell;
    log->entries[kept] = log->entries[i];
    kept += np_find_white_at(space, tracer->scope, np_entry_offset(log->entries[i]), &cell);
  }
  log->count = kept;
}

np_chunk *np_log_refill(neap_mutator *mutator, np_tracer *tracer) {
  np_chunk *log = mutator->log[tracer->scope];
  if (log && atomic_load_explicit(&tracer->open, memory_order_acquire)) {
    drop_marked(tracer, log);
    if (log->count == 0)
      return log;
  }
  np_log_flush(mutator, tracer);
  return mutator->log[tracer->scope] = np_chunk_take(tracer->chunks);
}

typedef struct {
  neap_visitor visitor;
  neap_mutator *mutator;
  np_tracer *tracer;
} logging_visitor;

static void log_found(neap_visitor *visitor, size_t offset) {
  const logging_visitor *logging = (logging_visitor *)visitor;
  np_log_offset(logging->mutator, logging->tracer, offset);
}

void np_log_stack(neap_mutator *mutator, np_stack_object *stack) {
  neap_heap *heap = mutator->heap;
  for (np_scope scope = 0; scope < NP_SCOPES; scope++) {
    np_tracer *tracer = &heap->collector->tracers[scope];
    if (!heap->marking[scope] || stack->scanned_epoch[scope] == tracer->epoch)
      continue;
    stack->scanned_epoch[scope] = tracer->epoch;
    logging_visitor logging = {
        {.decoder = &heap->space.decoder, .found = log_found}, mutator, tracer};
    np_stack_visit(stack, &logging.visitor);
  }
}
