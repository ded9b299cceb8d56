#include "audit/verifier/suspended.h"

#include "audit/cells.h"
#include "audit/verifier/verifier.h"
#include "runtime/os/report.h"

#include <inttypes.h>

static uint64_t *shadow_of(const neap_heap *heap, const void *word) {
  return &heap->verifier->shadow[np_offset_of(&heap->space, word) / 8];
}

/* Whether the stack has a shadow. `base` is no slot, so its own shadow is free to say that. */
static uint64_t *has_shadow(const neap_heap *heap, const neap_stack *stack) {
  return shadow_of(heap, &stack->base);
}

static bool is_checked(const neap_heap *heap, const np_stack_object *stack) {
  return heap->verifier && !heap->no_barriers && stack->values.base;
}

/* A `top` outside the stack is for np_stack_visit to report. */
static size_t depth_at(const neap_stack *stack, uintptr_t top) {
  return np_excess(np_min(top, (uintptr_t)stack->end), (uintptr_t)stack->base) / 8;
}

static void copy_to_shadow(const neap_heap *heap, const neap_stack *stack) {
  uint64_t *known = shadow_of(heap, stack->base);
  for (size_t i = 0, depth = depth_at(stack, (uintptr_t)stack->top); i < depth; i++)
    if (known[i] != stack->base[i]) /* leaves the shadow of a sparse stack untouched */
      known[i] = stack->base[i];
  *shadow_of(heap, &stack->top) = (uintptr_t)stack->top;
  *has_shadow(heap, stack) = true;
}

typedef bool reference_test(const np_space *space, uint64_t word);

static bool points_at_object(const np_space *space, uint64_t word) {
  np_cell cell;
  return np_find_allocated(space, word, &cell);
}

/* Between snapshots only a block's holder knows which of its cells are objects. */
static bool points_at_used_block(const np_space *space, uint64_t word) {
  size_t offset;
  return np_decode(&space->decoder, word, &offset) &&
         NP_GET(space->blocks[np_block_of(offset)].directory);
}

/* A word from `top` up is no slot and counts as 0, so moving `top` is like writing the words. */
static void compare_with_shadow(const neap_heap *heap, const neap_stack *stack,
                                reference_test *is_reference) {
  if (!*has_shadow(heap, stack))
    return;
  const uint64_t *known = shadow_of(heap, stack->base);
  size_t known_depth = depth_at(stack, *shadow_of(heap, &stack->top));
  size_t depth = depth_at(stack, (uintptr_t)stack->top);
  for (size_t i = 0; i < np_max(depth, known_depth); i++) {
    uint64_t before = i < known_depth ? known[i] : 0;
    uint64_t after = i < depth ? stack->base[i] : 0;
    if (before == after ||
        !(is_reference(&heap->space, before) || is_reference(&heap->space, after)))
      continue;
    if (i < np_min(depth, known_depth))
      np_fatal("verify: value stack %p was written while suspended (rule 1): the word at index %zu "
               "went from %#" PRIx64 " to %#" PRIx64,
               (const void *)stack, i, before, after);
    np_fatal("verify: value stack %p was written while suspended (rule 1): its top was %s over the "
             "reference %#" PRIx64 " at index %zu",
             (const void *)stack, i < depth ? "raised" : "lowered", i < depth ? after : before, i);
  }
}

void np_verifier_stack_made(neap_heap *heap, const np_stack_object *stack) {
  if (!is_checked(heap, stack))
    return;
  np_lock(&heap->verifier->lock);
  *has_shadow(heap, &stack->values) = false; /* what is there is an earlier object's */
  np_unlock(&heap->verifier->lock);
}

void np_verifier_stack_suspending(neap_heap *heap, const np_stack_object *stack) {
  if (!is_checked(heap, stack))
    return;
  np_lock(&heap->verifier->lock);
  copy_to_shadow(heap, &stack->values);
  np_unlock(&heap->verifier->lock);
}

void np_verifier_stack_resumed(neap_heap *heap, const np_stack_object *stack) {
  if (!is_checked(heap, stack))
    return;
  np_lock(&heap->verifier->lock);
  compare_with_shadow(heap, &stack->values, points_at_used_block);
  np_unlock(&heap->verifier->lock);
}

void np_verifier_stack_at_snapshot(const neap_heap *heap, const np_stack_object *stack) {
  if (!is_checked(heap, stack) || stack->values.resumed)
    return;
  compare_with_shadow(heap, &stack->values, points_at_object);
  copy_to_shadow(heap, &stack->values);
}
