#include "collector/barrier.h"

void np_log_flush(neap_mutator *mutator, np_tracer *tracer) {
  np_chunk *log = mutator->log[tracer->scope];
  mutator->log[tracer->scope] = NULL;
  np_step(NP_STEP_LOG_FLUSH);
  if (log)
    np_tracer_publish(tracer, log);
}

/* Most of what is logged is marked already, or is logged many times over. A thread that left it to
 * the collector to find that out could log faster than the collector reads. */
static void shade_log(np_tracer *tracer, np_chunk *log) {
  np_marker marker;
  np_marker_join(&marker, tracer, false);
  for (size_t i = 0; i < log->count; i++)
    marker.visitor.found(&marker.visitor, np_entry_offset(log->entries[i]));
  np_marker_leave(&marker);
  log->count = 0;
}

np_chunk *np_log_refill(neap_mutator *mutator, np_tracer *tracer) {
  np_chunk *log = mutator->log[tracer->scope];
  if (log && atomic_load_explicit(&tracer->open, memory_order_acquire)) {
    shade_log(tracer, log);
    return log;
  }
  np_log_flush(mutator, tracer);
  return mutator->log[tracer->scope] = np_chunk_take(tracer->chunks);
}

void np_log_overflow(np_tracer *tracer, size_t offset) {
  np_cell cell;
  /* Each overflow must lead to a new mark, or marking would never end. */
  if (!atomic_load_explicit(&tracer->open, memory_order_acquire) ||
      np_find_white_at(&tracer->heap->space, tracer->scope, offset, &cell))
    np_tracer_overflow(tracer, np_entry_of(offset, NP_ENTRY_RAW));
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
