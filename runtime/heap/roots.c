#include "runtime/heap/roots.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"

#include <stdlib.h>

enum { MOST_WEIGHED_WORDS = 1 << 20, MOST_WEIGHED_STACKS = 8 };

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

void np_roots_visit_c_stacks(const neap_mutator *mutator, neap_visitor *visitor) {
  if (mutator->heap->precise_stacks)
    return;
  visitor->root_kind = NP_ROOT_NATIVE_STACK;
  np_visit_native_stack(visitor, &mutator->stack, 0, SIZE_MAX);
  if (mutator->coroutine)
    np_visit_native_stack(visitor, &mutator->own_stack, 0, SIZE_MAX);
}

void np_roots_visit_other(const neap_mutator *mutator, neap_visitor *visitor) {
  visitor->root_kind = NP_ROOT_NATIVE_STACK;
  np_visit_word(visitor, (uintptr_t)mutator->coroutine);
  visitor->root_kind = NP_ROOT_VALUE_STACK;
  for (const np_held *held = mutator->held; held; held = held->outer)
    neap_visit(visitor, held->words, sizeof held->words / sizeof *held->words);
  NP_EACH_RESUMED(mutator, stack) {
    np_visit_word(visitor, (uintptr_t)stack);
    np_stack_visit(stack, 0, SIZE_MAX, visitor);
  }
}

void np_roots_visit_mutator(const neap_mutator *mutator, neap_visitor *visitor) {
  np_roots_visit_c_stacks(mutator, visitor);
  np_roots_visit_other(mutator, visitor);
}

void np_roots_visit_callbacks(const np_stopped_world *stopped, neap_visitor *visitor) {
  uint64_t before = visitor->words;
  visitor->root_kind = NP_ROOT_CALLBACK;
  for (const np_root_callback *callback = stopped->heap->roots.callbacks; callback;
       callback = callback->next)
    callback->visit(visitor, callback->data);
  np_count_pause_work(stopped, visitor->words - before);
}

/* A stack that the heap does not know can seem any size. It is reported when it is visited. */
static size_t weigh_words(size_t words) {
  return 8 * np_min(words, MOST_WEIGHED_WORDS);
}

size_t np_roots_weigh_c_stacks(const neap_mutator *mutator) {
  if (mutator->heap->precise_stacks)
    return 0;
  const np_native_stack *stack = &mutator->stack;
  size_t bytes = weigh_words(np_native_stack_words(stack));
  if (mutator->coroutine)
    bytes += weigh_words(np_native_stack_words(&mutator->own_stack));
  if (stack->unsafe_pointer)
    bytes += weigh_words((size_t)(stack->unsafe_high - stack->unsafe_pointer) / 8);
  return bytes;
}

size_t np_roots_weigh_other(const neap_mutator *mutator) {
  size_t bytes = 0;
  size_t count = 0;
  NP_EACH_RESUMED(mutator, stack) {
    if (++count > MOST_WEIGHED_STACKS)
      return weigh_words(SIZE_MAX);
    bytes += weigh_words(np_stack_words(stack));
  }
  return bytes;
}
