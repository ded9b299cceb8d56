#include "collector/forecast.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"

#include <stdlib.h>

enum { PIECE_WORDS = 64, PIECES_PER_STEP = 64, FIRST_CAPACITY = 256, MOST_ATTEMPTS = 4 };

typedef struct {
  neap_visitor visitor;
  np_forecast *forecast;
  np_mark_queue *queue;
} tracer;

bool np_is_revivable(const np_space *space, np_cell cell) {
  size_t bit = np_cell_bit(cell);
  return (atomic_load(&space->revivable[bit / 64]) & np_bit(bit)) != 0;
}

static void push(np_forecast *forecast, size_t offset) {
  if (forecast->count == forecast->capacity) {
    size_t capacity = np_max(2 * forecast->capacity, FIRST_CAPACITY);
    size_t *larger = realloc(forecast->pending, capacity * sizeof *larger);
    forecast->failed |= !larger;
    if (!larger)
      return;
    forecast->pending = larger;
    forecast->capacity = capacity;
  }
  forecast->pending[forecast->count++] = offset;
}

static void found(neap_visitor *visitor, size_t offset) {
  const tracer *trace = (tracer *)visitor;
  const np_space *space = &trace->queue->heap->space;
  np_scope scope = trace->queue->scope;
  np_cell cell;
  if (!np_find_white_at(space, scope, offset, &cell) || np_is_revivable(space, cell))
    return;
  _Atomic uint64_t *bits = &space->revivable[np_cell_bit(cell) / 64];
  NP_SET(*bits, NP_GET(*bits) | np_bit(np_cell_bit(cell)));
  trace->forecast->has_bits = true;
  push(trace->forecast, np_cell_offset(space, cell));
}

static void follow_slot(void *visitor, uint64_t *slot) {
  np_visit_word(visitor, np_slot_read(slot));
}

static void follow_stack(tracer *trace, np_stack_object *stack) {
  follow_slot(trace, &stack->object);
  for (size_t first = 0, end = 1; first < end; first += PIECE_WORDS) {
    np_stack_lock(stack);
    end = stack->values.resumed ? 0 : np_stack_words(stack);
    if (first < end)
      np_stack_visit(stack, first, first + PIECE_WORDS, &trace->visitor);
    np_stack_unlock(stack);
    np_share_processor(trace->queue->heap);
  }
}

static void follow_piece(tracer *trace, size_t offset) {
  const np_space *space = &trace->queue->heap->space;
  np_cell cell = np_cell_of(space, offset);
  const np_block *block = &space->blocks[cell.block];
  const neap_type *type = np_block_type(block);
  size_t start = np_cell_offset(space, cell);
  void *object = space->base + start;
  if (offset == start && atomic_load(&block->has_waiters[trace->queue->scope]))
    np_ephemerons_visit_waiting(trace->queue, start, &trace->visitor);
  if (type->kind == NP_STACK) {
    follow_stack(trace, object);
  } else if (type->kind == NP_EPHEMERON) {
    follow_slot(trace, &((neap_ephemeron *)object)->value);
  } else if (np_layout_has_slots(&type->strong)) {
    size_t first = (offset - start) / 8;
    size_t end = np_min(first + PIECE_WORDS, block->cell_size / 8);
    if (end < block->cell_size / 8)
      push(trace->forecast, start + 8 * end);
    np_layout_each(&type->strong, object, first, end, follow_slot, trace);
  }
}

/* A reader that finds a bit cleared here also finds the ephemerons decided. An eden leaves the bits
 * of a full collection that it has interrupted. */
static void clear_bits(np_forecast *forecast, const np_mark_queue *queue) {
  const np_space *space = &queue->heap->space;
  np_block_index end = forecast->has_bits ? NP_GET(queue->heap->high_water) : 0;
  for (np_block_index index = 0; (index = np_next_block_with(space->condemned[queue->scope],
                                                             NP_CONDEMNED, index + 1, end));) {
    size_t first = np_bitmap_of(index);
    for (size_t word = first; word < first + np_bitmap_words(&space->blocks[index]); word++)
      if (NP_GET(space->revivable[word]))
        atomic_fetch_and(&space->revivable[word],
                         queue->scope == NP_EDEN ? NP_GET(space->white[NP_FULL][word]) : 0);
  }
  forecast->has_bits = false;
}

/* With no waiter and no late slot nobody asks, so the one that was never made will do. */
static bool is_current(const np_forecast *forecast, const np_mark_queue *queue) {
  return forecast->additions == NP_GET(queue->waiters.additions) &&
         (forecast->attempts > 0 || !NP_GET(queue->heap->types.any_late_weak));
}

/* False if no other is wanted. */
static bool begin_attempt(np_forecast *forecast, const np_mark_queue *queue,
                          const np_handle_list *watched) {
  if (watched->count == 0 || is_current(forecast, queue) || forecast->attempts == MOST_ATTEMPTS)
    return false;
  clear_bits(forecast, queue);
  forecast->attempts++;
  forecast->additions = NP_GET(queue->waiters.additions);
  forecast->unseen = *watched;
  return true;
}

bool np_forecast_step(np_forecast *forecast, np_mark_queue *queue, const np_handle_list *watched) {
  tracer trace = {{.decoder = &queue->heap->space.decoder, .found = found}, forecast, queue};
  for (size_t piece = 0; piece < PIECES_PER_STEP; piece++)
    if (forecast->count > 0)
      follow_piece(&trace, forecast->pending[--forecast->count]);
    else if (forecast->unseen.count > 0)
      np_visit_word(&trace.visitor, NP_GET(np_handle_pop(&forecast->unseen)->word));
    else if (!begin_attempt(forecast, queue, watched))
      return false;
  return true;
}

np_outlook np_forecast_outlook(const np_forecast *forecast, const np_mark_queue *queue,
                               bool has_finalizers) {
  if (!has_finalizers)
    return NP_REVIVES_NOTHING;
  return is_current(forecast, queue) && !forecast->failed ? NP_REVIVES_AS_FORECAST
                                                          : NP_REVIVES_ANYTHING;
}

void np_forecast_end(np_forecast *forecast, const np_mark_queue *queue) {
  clear_bits(forecast, queue);
  free(forecast->pending);
}
