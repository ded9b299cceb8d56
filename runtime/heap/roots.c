#include "runtime/heap/roots.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"

#include <stdlib.h>

struct np_root_callback {
  void (*visit)(neap_visitor *, void *data);
  void *data;
  np_root_callback *next;
};

void np_roots_init(np_roots *roots) {
  np_mutex_init(&roots->lock);
}

void np_roots_free(np_roots *roots) {
  for (np_root_callback *callback = roots->callbacks, *next; callback; callback = next) {
    next = callback->next;
    free(callback);
  }
}

bool neap_roots_add(neap_mutator *mutator, void (*visit)(neap_visitor *, void *data), void *data) {
  np_require_running(mutator, "neap_roots_add");
  np_roots *roots = &mutator->heap->roots;
  np_root_callback *callback = malloc(sizeof *callback);
  if (!callback)
    return false;
  np_lock(&roots->lock);
  *callback = (np_root_callback){visit, data, roots->callbacks};
  roots->callbacks = callback;
  np_unlock(&roots->lock);
  return true;
}

void neap_roots_remove(neap_mutator *mutator, void (*visit)(neap_visitor *, void *data),
                       void *data) {
  np_require_running(mutator, "neap_roots_remove");
  np_roots *roots = &mutator->heap->roots;
  np_lock(&roots->lock);
  np_root_callback **link = &roots->callbacks;
  while (*link && ((*link)->visit != visit || (*link)->data != data))
    link = &(*link)->next;
  np_root_callback *found = *link;
  if (found)
    *link = found->next;
  np_unlock(&roots->lock);
  free(found);
}

static void visit_mutator(const neap_mutator *mutator, neap_visitor *visitor) {
  visitor->root_kind = NP_ROOT_NATIVE_STACK;
  if (!mutator->heap->precise_stacks) {
    np_visit_native_stack(visitor, &mutator->stack);
    if (mutator->coroutine)
      np_visit_native_stack(visitor, &mutator->own_stack);
  }
  np_visit_word(visitor, (uintptr_t)mutator->coroutine);

  visitor->root_kind = NP_ROOT_VALUE_STACK;
  for (const np_held *held = mutator->held; held; held = held->outer)
    neap_visit(visitor, held->words, sizeof held->words / sizeof *held->words);
  for (const np_stack_object *stack = mutator->value_stacks; stack; stack = stack->next_resumed) {
    np_visit_word(visitor, (uintptr_t)stack);
    np_stack_visit(stack, visitor);
  }
}

void np_roots_visit(const np_stopped_world *stopped, neap_visitor *visitor) {
  const neap_heap *heap = stopped->heap;
  for (const neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    visit_mutator(mutator, visitor);
  visitor->root_kind = NP_ROOT_CALLBACK;
  for (const np_root_callback *callback = heap->roots.callbacks; callback;
       callback = callback->next)
    callback->visit(visitor, callback->data);
}
