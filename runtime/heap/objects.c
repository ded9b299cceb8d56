#include "runtime/heap/objects.h"

#include "runtime/os/report.h"

void np_stack_lock(np_stack_object *stack) {
  /* Pairs with np_stack_unlock: the marker must see the words as the suspending thread left them.
   */
  while (atomic_exchange_explicit(&stack->locked, true, memory_order_acquire))
    np_yield();
}

void np_stack_unlock(np_stack_object *stack) {
  atomic_store_explicit(&stack->locked, false, memory_order_release);
}

void np_stack_visit(const np_stack_object *stack, size_t first, size_t end, neap_visitor *visitor) {
  const neap_stack *values = &stack->values;
  if (values->base) {
    NP_REQUIRE(np_stack_top(values) >= values->base && np_stack_top(values) <= values->end,
               "the top of value stack %p is outside it", (const void *)stack);
    end = np_min(end, np_stack_words(stack));
    if (first < end)
      neap_visit(visitor, values->base + first, end - first);
  } else if (stack->native.pointer != stack->native.high) {
    np_visit_native_stack(visitor, &stack->native, first, end);
  }
}

size_t *np_stack_progress(np_stack_object *stack, np_scope scope, uint64_t epoch) {
  if (stack->scanned_epoch[scope] != epoch) {
    stack->scanned_epoch[scope] = epoch;
    stack->scanned_words[scope] = 0;
  }
  return &stack->scanned_words[scope];
}

size_t np_stack_words(const np_stack_object *stack) {
  return stack->values.base ? (size_t)(np_stack_top(&stack->values) - stack->values.base)
                            : np_native_stack_words(&stack->native);
}

void np_visit_opaque(const neap_type *type, void *object, neap_visitor *visitor) {
  if (type->trace) {
    type->trace(object, visitor, type->data);
    return;
  }
  const np_stack_object *stack = object;
  np_visit_word(visitor, np_slot_read(&stack->object));
  np_stack_visit(stack, 0, SIZE_MAX, visitor);
}
