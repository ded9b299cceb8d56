/* Coroutines and value stacks. Their words have no barrier, so resuming one stands for overwriting
 * them all and suspending it for storing them all: the first logs, and the second dirties a card.
 */
#include "runtime/api/stacks.h"

#include "audit/verifier.h"
#include "collector/barrier.h"
#include "runtime/api/builtin.h"
#include "runtime/os/report.h"

static void resume(neap_mutator *mutator, np_stack_object *stack) {
  np_stack_lock(stack);
  NP_REQUIRE(!stack->resumed, "stack %p was resumed while it was running", (void *)stack);
  np_log_stack(mutator, stack);
  stack->resumed = true;
  stack->native.pointer = stack->native.high;
  np_stack_unlock(stack);
}

/* `frames` is NULL unless it is a coroutine with frames to scan. */
static void suspend(neap_mutator *mutator, np_stack_object *stack, const np_native_stack *frames) {
  np_verifier_begin_write(mutator->heap);
  np_remember(mutator, &stack->object);
  np_verifier_end_write(mutator->heap, &stack->object);
  np_stack_lock(stack);
  if (frames)
    stack->native = *frames;
  stack->resumed = false;
  np_stack_unlock(stack);
}

/* The object is a root during this safepoint. */
static void poll_holding(neap_mutator *mutator, const void *object) {
  np_held held = {{(uintptr_t)object}, mutator->held};
  mutator->held = &held;
  neap_safepoint(mutator);
  mutator->held = held.outer;
}

neap_stack *neap_stack_new(neap_mutator *mutator, size_t words) {
  np_stack_object *stack = np_allocate_builtin(mutator, NP_VALUE_STACK_TYPE, words, NULL, NULL);
  if (!stack)
    return NULL;
  uint64_t *base = (uint64_t *)(stack + 1);
  stack->values = (neap_stack){base, base, base + words};
  return &stack->values;
}

void neap_stack_resume(neap_mutator *mutator, neap_stack *stack) {
  np_stack_object *object = (np_stack_object *)stack;
  np_require_running(mutator, "neap_stack_resume");
  np_step(NP_STEP_SWITCH_STACK);
  resume(mutator, object);
  object->next_resumed = mutator->value_stacks;
  mutator->value_stacks = object;
  neap_safepoint(mutator);
}

void neap_stack_suspend(neap_mutator *mutator, neap_stack *stack) {
  np_require_running(mutator, "neap_stack_suspend");
  neap_safepoint(mutator);
  np_stack_object **link = &mutator->value_stacks;
  while (*link && &(*link)->values != stack)
    link = &(*link)->next_resumed;
  np_stack_object *object = *link;
  NP_REQUIRE(object, "neap_stack_suspend was given a stack that this thread has not resumed");
  *link = object->next_resumed;
  suspend(mutator, object, NULL);
}

neap_coroutine *neap_coroutine_new(neap_mutator *mutator, void *stack, size_t bytes, void *object,
                                   void (*release)(void *stack, size_t bytes)) {
  NP_REQUIRE(stack && bytes > 0, "neap_coroutine_new was given no stack");
  neap_coroutine *coroutine = np_allocate_builtin(mutator, NP_COROUTINE_TYPE, 0, object, NULL);
  if (!coroutine)
    return NULL;
  const char *high = (char *)stack + bytes;
  coroutine->stack.native = (np_native_stack){.low = stack, .high = high, .pointer = high};
  coroutine->stack.object = (uintptr_t)object;
  coroutine->stack.release = release;
  return coroutine;
}

typedef struct {
  neap_mutator *mutator;
  neap_coroutine *to;
  void (*swap)(void *);
  void *arg;
} stack_switch;

/* Runs below the captured frames, which therefore stay as they are until the switch back. The
 * suspended coroutine cannot die before `swap` has left it: that takes another snapshot. */
static void *switch_captured(void *context) {
  stack_switch request = *(stack_switch *)context;
  neap_mutator *mutator = request.mutator;
  neap_coroutine *from = mutator->coroutine;
  np_native_stack frames = mutator->stack;
  if (!from)
    mutator->own_stack = frames;
  else
    suspend(mutator, &from->stack, mutator->heap->precise_stacks ? NULL : &frames);
  if (request.to)
    resume(mutator, &request.to->stack);
  mutator->stack = request.to ? request.to->stack.native : mutator->own_stack;
  mutator->coroutine = request.to;
  np_step(NP_STEP_SWITCH_STACK);
  request.swap(request.arg);
  return NULL;
}

neap_mutator *neap_coroutine_switch(neap_mutator *mutator, neap_coroutine *to, void (*swap)(void *),
                                    void *arg) {
  neap_heap *heap = mutator->heap;
  np_require_running(mutator, "neap_coroutine_switch");
  NP_REQUIRE(!to || to->stack.native.high, "neap_coroutine_switch was given a finished coroutine");
  poll_holding(mutator, to);
  np_native_stack_capture(&mutator->stack, switch_captured,
                          &(stack_switch){mutator, to, swap, arg});
  return neap_current(heap);
}

void neap_coroutine_finish(neap_mutator *mutator, neap_coroutine *coroutine) {
  np_stack_object *stack = &coroutine->stack;
  np_require_running(mutator, "neap_coroutine_finish");
  np_stack_lock(stack);
  NP_REQUIRE(!stack->resumed, "neap_coroutine_finish was given a coroutine that is running");
  np_log_stack(mutator, stack);
  stack->native = (np_native_stack){0};
  stack->release = NULL;
  np_stack_unlock(stack);
}

void np_stacks_abandon(neap_mutator *mutator) {
  while (mutator->value_stacks) {
    np_stack_object *stack = mutator->value_stacks;
    mutator->value_stacks = stack->next_resumed;
    suspend(mutator, stack, NULL);
  }
  if (mutator->coroutine)
    suspend(mutator, &mutator->coroutine->stack, NULL);
  mutator->coroutine = NULL;
}
