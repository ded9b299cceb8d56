#include "runtime/api/builtin.h"

#include "runtime/api/allocate.h"
#include "runtime/heap/objects.h"
#include "sweeper/reclaimer.h"

static void release_native_stack(void *object, void *heap) {
  const np_stack_object *stack = object;
  if (stack->release)
    stack->release((void *)(uintptr_t)stack->native.low,
                   (size_t)(stack->native.high - stack->native.low));
  NP_SUB(((neap_heap *)heap)->counters.stack_bytes, stack->charged_bytes);
}

static const struct {
  neap_type_info info;
  np_type_kind kind;
} builtins[NP_BUILTIN_TYPES] = {
    [NP_WEAK_TYPE] = {{.name = "neap_weak", .size = sizeof(neap_weak), .weak_refs = 1},
                      NP_ORDINARY},
    [NP_EPHEMERON_TYPE] = {{.name = "neap_ephemeron", .size = sizeof(neap_ephemeron)},
                           NP_EPHEMERON},
    [NP_COROUTINE_TYPE] = {{.name = "neap_coroutine",
                            .size = sizeof(neap_coroutine),
                            .destroy = release_native_stack},
                           NP_STACK},
    [NP_VALUE_STACK_TYPE] =
        {{.name = "neap_stack", .size = sizeof(np_stack_object), .element_size = 8}, NP_STACK},
};

/* Threads that race here may each register one. That wastes a type and does no other harm. */
static const neap_type *builtin_type(neap_heap *heap, np_builtin_type which) {
  const neap_type *type = atomic_load_explicit(&heap->types.builtin[which], memory_order_acquire);
  if (type || (builtins[which].info.destroy && !np_reclaimer_expect_destructors(heap, NULL)))
    return type;
  neap_type_info info = builtins[which].info;
  info.data = heap;
  type = np_type_add(heap, &info, builtins[which].kind, NULL);
  if (type)
    atomic_store_explicit(&heap->types.builtin[which], type, memory_order_release);
  return type;
}

void *np_allocate_builtin(neap_mutator *mutator, np_builtin_type which, size_t count,
                          uint64_t first, uint64_t second) {
  const neap_type *type = builtin_type(mutator->heap, which);
  if (!type)
    return NULL;
  np_held held = {{first, second}, mutator->held};
  mutator->held = &held;
  void *object = np_allocate(mutator, type, count);
  mutator->held = held.outer;
  return object;
}
