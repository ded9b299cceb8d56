#include "audit/verifier/remark.h"

#include "audit/cells.h"
#include "audit/verifier/strays.h"
#include "audit/verifier/verifier.h"
#include "runtime/heap/objects.h"
#include "runtime/os/report.h"

/* Each round follows at least one more link of a chain of ephemerons. Stopping early only leaves
 * the rest of the chain unchecked, and keeps a long one from taking quadratic time. */
enum { EPHEMERON_ROUNDS = 8 };

typedef struct {
  neap_visitor visitor;
  neap_heap *heap;
  np_scope scope;
  bool grew;
  bool is_after_marking; /* so it goes through marked cells too */
} remarker;

static void push(const neap_heap *heap, size_t offset) {
  np_verifier *verifier = heap->verifier;
  if (verifier->pending_count < np_extent(&heap->space.decoder) / 2 / sizeof *verifier->pending)
    verifier->pending[verifier->pending_count++] = offset;
}

void np_remark_note_root(neap_heap *heap, size_t offset) {
  push(heap, offset);
}

/* Whether the word's target is a condemned cell that has not been reached. */
static bool is_unreached(const remarker *state, uint64_t word, np_cell *cell) {
  const np_space *space = &state->heap->space;
  return np_find_allocated(space, word, cell) &&
         (state->is_after_marking || np_is_white(space, state->scope, word)) &&
         !np_bit_test(state->heap->verifier->reached[state->scope], np_cell_bit(*cell));
}

static void found(neap_visitor *visitor, size_t offset) {
  const remarker *state = (remarker *)visitor;
  np_cell cell;
  if (is_unreached(state, (uintptr_t)state->heap->space.base + offset, &cell) &&
      !(state->is_after_marking && np_was_stray(state->heap, offset)))
    push(state->heap, offset);
}

static void follow_slot(void *context, uint64_t *slot) {
  np_visit_word(context, np_slot_read(slot));
}

static bool was_written(const neap_heap *heap, const uint64_t *slot) {
  return np_bit_test(heap->verifier->written, np_offset_of(&heap->space, slot) / 8);
}

static void follow_if_written(void *context, uint64_t *slot) {
  if (was_written(((remarker *)context)->heap, slot))
    follow_slot(context, slot);
}

static void follow_cell(remarker *state, np_cell cell) {
  const np_block *block = &state->heap->space.blocks[cell.block];
  const neap_type *type = np_block_type(block);
  void *object = np_cell_address(&state->heap->space, cell);
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, follow_slot, state);
  if (type->trace)
    type->trace(object, &state->visitor, type->data);
  if (type->kind == NP_STACK) {
    np_stack_object *stack = object;
    follow_slot(state, &stack->object);
    np_stack_lock(stack); /* a full collection's marker threads are not stopped */
    np_stack_visit(stack, 0, SIZE_MAX, &state->visitor);
    np_stack_unlock(stack);
  }
}

static void follow_pending(remarker *state) {
  np_verifier *verifier = state->heap->verifier;
  while (verifier->pending_count > 0) {
    size_t offset = verifier->pending[--verifier->pending_count];
    np_cell cell;
    if (!is_unreached(state, (uintptr_t)state->heap->space.base + offset, &cell))
      continue;
    np_bits_assign(verifier->reached[state->scope], np_cell_bit(cell), 1, true);
    state->grew = true;
    follow_cell(state, cell);
  }
}

/* Suspending a stack counts as writing its `object`, and stands for writing all of it. */
static void follow_written_stack(remarker *state, np_cell cell, np_stack_object *stack) {
  if (was_written(state->heap, &stack->object))
    follow_cell(state, cell);
  else if (!stack->values.resumed)
    for (uint64_t *slot = stack->values.base; slot < stack->values.top && slot < stack->values.end;
         slot++)
      follow_if_written(state, slot);
}

/* An old word that has not been written cannot refer to a young object: if it points at one, it is
 * an integer or a stray pointer whose target was free when it was stored. */
static void follow_old_writes(neap_heap *heap, np_cell cell, void *context) {
  const np_block *block = &heap->space.blocks[cell.block];
  const neap_type *type = np_block_type(block);
  void *object = np_cell_address(&heap->space, cell);
  if (np_is_white(&heap->space, NP_EDEN, (uintptr_t)object))
    return;
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, follow_if_written, context);
  if (type->kind == NP_STACK)
    follow_written_stack(context, cell, object);
  if (type->kind == NP_EPHEMERON) /* its key is no younger than it */
    follow_if_written(context, &((neap_ephemeron *)object)->value);
  follow_pending(context);
}

static void follow_ephemeron(neap_heap *heap, np_cell cell, void *context) {
  remarker *state = context;
  if (np_block_type(&heap->space.blocks[cell.block])->kind != NP_EPHEMERON ||
      !np_bit_test(heap->verifier->reached[state->scope], np_cell_bit(cell)))
    return;
  neap_ephemeron *ephemeron = np_cell_address(&heap->space, cell);
  np_cell key;
  if (!is_unreached(state, ephemeron->key, &key))
    follow_slot(state, &ephemeron->value);
  follow_pending(state);
}

static void follow_everything(remarker *state) {
  neap_heap *heap = state->heap;
  np_handles_visit(heap, state->scope == NP_EDEN ? heap->epoch - 1 : 0, &state->visitor);
  follow_pending(state);
  if (state->scope == NP_EDEN)
    np_each_allocated_cell(heap, follow_old_writes, state);
  if (!NP_GET(heap->types.builtin[NP_EPHEMERON_TYPE]))
    return;
  for (unsigned round = 0; state->grew && round < EPHEMERON_ROUNDS; round++) {
    state->grew = false;
    np_each_allocated_cell(heap, follow_ephemeron, state);
  }
}

void np_remark(const np_stopped_world *stopped, np_scope scope) {
  neap_heap *heap = stopped->heap;
  follow_everything(
      &(remarker){{.decoder = &heap->space.decoder, .found = found}, heap, scope, true, false});
}

void np_remark_after_rounds(const np_stopped_world *stopped) {
  neap_heap *heap = stopped->heap;
  remarker state = {{.decoder = &heap->space.decoder, .found = found}, heap, NP_FULL, true, true};
  np_roots_visit_callbacks(stopped, &state.visitor);
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    NP_EACH_IN(&heap->world.roster, list, mutator)
      if (!np_is_detached(mutator))
        np_roots_visit_mutator(mutator, &state.visitor);
  follow_everything(&state);
}

void np_remark_compare(const np_stopped_world *stopped, np_scope scope) {
  const neap_heap *heap = stopped->heap;
  const np_space *space = &heap->space;
  uint64_t *reached = heap->verifier->reached[scope];
  for (size_t word = 0; word < np_bitmap_of(NP_GET(heap->high_water)); word++) {
    if (!reached[word])
      continue;
    uint64_t lost = reached[word] & NP_GET(space->white[scope][word]);
    reached[word] = 0;
    if (!lost)
      continue;
    np_cell cell = {(np_block_index)(word / NP_BITMAP_WORDS),
                    (uint32_t)(word % NP_BITMAP_WORDS * 64 + np_lowest_bit(lost))};
    np_fatal("verify: \"%s\" %p was reachable at the %s, but the %s collection lost it",
             np_block_type(&space->blocks[cell.block])->name, np_cell_address(space, cell),
             heap->options.track_writes ? "last pause" : "snapshot",
             scope == NP_FULL ? "full" : "eden");
  }
}
