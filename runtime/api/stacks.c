/* Coroutines and value stacks. Their words have no barrier, so resuming one stands for overwriting
 * them all and suspending it for storing them all: the first logs, and the second dirties a card.
 */
#include "runtime/api/stacks.h"

#include "audit/verifier/suspended.h"
#include "audit/verifier/verifier.h"
#include "collector/barrier.h"
#include "collector/payment.h"
#include "runtime/api/builtin.h"
#include "runtime/api/safepoints.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

/* The pages that a stack has touched cannot be seen without a system call. It is charged a quarter
 * of its size, up to this, and more once it is suspended deeper. */
#define MOST_GUESSED (64 * NP_KIB)

static void charge_stack(neap_mutator *mutator, np_stack_object *stack, size_t bytes) {
  if (!stack->release || bytes <= stack->charged_bytes)
    return;
  size_t more = np_round_up(bytes, NP_BLOCK_PAGE) - stack->charged_bytes;
  stack->charged_bytes += more;
  NP_ADD(mutator->heap->counters.stack_bytes, more);
  np_charge_external(mutator, more);
}

static void resume(neap_mutator *mutator, np_stack_object *stack) {
  np_stack_lock(stack);
  NP_REQUIRE(!stack->resumed, "stack %p was resumed while it was running", (void *)stack);
  np_stack_debt debt = np_stack_take_debt(mutator->heap, stack);
  stack->resumed = true;
  stack->native.pointer = stack->native.high;
  np_stack_unlock(stack);
  np_log_stack(mutator, &debt);
  np_verifier_stack_resumed(mutator->heap, stack);
}

/* `frames` is NULL unless it is a coroutine with frames to scan. */
static void suspend(neap_mutator *mutator, np_stack_object *stack, const np_native_stack *frames) {
  np_verifier_stack_suspending(mutator->heap, stack);
  np_verifier_begin_write(mutator->heap);
  np_remember(mutator, &stack->object);
  np_verifier_end_write(mutator->heap, &stack->object);
  np_stack_lock(stack);
  if (frames)
    stack->native = *frames;
  stack->resumed = false;
  np_stack_unlock(stack);
}

static void *stack_new_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_stack_new");
  size_t words = call->words[0];
  np_stack_object *stack = np_allocate_builtin(mutator, NP_VALUE_STACK_TYPE, words, 0, 0);
  if (!stack)
    return NULL;
  uint64_t *base = (uint64_t *)(stack + 1);
  stack->values = (neap_stack){base, base, base + words};
  np_verifier_stack_made(mutator->heap, stack);
  return &stack->values;
}

neap_stack *neap_stack_new(neap_mutator *mutator, size_t words) {
  return np_capture(mutator, words, 0, 0, 0, stack_new_body);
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

static void suspend_values(neap_mutator *mutator, const neap_stack *stack) {
  np_stack_object **link = &mutator->value_stacks;
  while (*link && &(*link)->values != stack)
    link = &(*link)->next_resumed;
  np_stack_object *object = *link;
  NP_REQUIRE(object, "neap_stack_suspend was given a stack that this thread has not resumed");
  *link = object->next_resumed;
  suspend(mutator, object, NULL);
}

static void *stack_suspend_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_stack_suspend");
  np_poll(mutator);
  suspend_values(mutator, (const neap_stack *)call->words[0]);
  return NULL;
}

void neap_stack_suspend(neap_mutator *mutator, neap_stack *stack) {
  np_require_running(mutator, "neap_stack_suspend");
  if (neap_run_bound(mutator) == 0)
    np_capture(mutator, (uintptr_t)stack, 0, 0, 0, stack_suspend_body);
  else
    suspend_values(mutator, stack);
}

static void *coroutine_new_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_coroutine_new");
  const char *low = (const char *)call->words[0];
  size_t bytes = call->words[1];
  NP_REQUIRE(low && bytes > 0, "neap_coroutine_new was given no stack");
  NP_REQUIRE(mutator->heap->precise_stacks || !np_safe_stack_present(),
             "neap_coroutine_new cannot find a coroutine's locals under -fsanitize=safe-stack: "
             "build without it, or set precise_stacks");
  neap_coroutine *coroutine = np_allocate_builtin(mutator, NP_COROUTINE_TYPE, 0, call->words[2], 0);
  if (!coroutine)
    return NULL;
  coroutine->stack.native =
      (np_native_stack){.low = low, .high = low + bytes, .pointer = low + bytes};
  coroutine->stack.object = call->words[2];
  coroutine->stack.release = (void (*)(void *, size_t))call->words[3];
  charge_stack(mutator, &coroutine->stack, np_min(np_divide_up(bytes, 4), MOST_GUESSED));
  return coroutine;
}

neap_coroutine *neap_coroutine_new(neap_mutator *mutator, void *stack, size_t bytes, void *object,
                                   void (*release)(void *stack, size_t bytes)) {
  return np_capture(mutator, (uintptr_t)stack, bytes, (uintptr_t)object, (uintptr_t)release,
                    coroutine_new_body);
}

/* Runs below the captured frames, which therefore stay as they are until the switch back. The
 * suspended coroutine cannot die before `swap` has left it: that takes another snapshot. */
static void *coroutine_switch_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_coroutine_switch");
  neap_heap *heap = mutator->heap;
  neap_coroutine *to = (neap_coroutine *)call->words[0];
  NP_REQUIRE(!to || to->stack.native.high, "neap_coroutine_switch was given a finished coroutine");
  np_held held = {{(uintptr_t)to}, mutator->held};
  mutator->held = &held;
  np_poll(mutator);
  mutator->held = held.outer;

  neap_coroutine *from = mutator->coroutine;
  if (from)
    charge_stack(mutator, &from->stack,
                 np_min((size_t)(mutator->stack.high - mutator->stack.pointer),
                        (size_t)(mutator->stack.high - mutator->stack.low)));
  if (!from)
    mutator->own_stack = mutator->stack;
  else
    suspend(mutator, &from->stack, heap->precise_stacks ? NULL : &mutator->stack);
  if (to)
    resume(mutator, &to->stack);
  mutator->stack = to ? to->stack.native : mutator->own_stack;
  mutator->coroutine = to;
  np_step(NP_STEP_SWITCH_STACK);
  ((void (*)(void *))call->words[1])((void *)call->words[2]);
  return neap_current(heap);
}

neap_mutator *neap_coroutine_switch(neap_mutator *mutator, neap_coroutine *to, void (*swap)(void *),
                                    void *arg) {
  return np_capture(mutator, (uintptr_t)to, (uintptr_t)swap, (uintptr_t)arg, 0,
                    coroutine_switch_body);
}

void neap_coroutine_finish(neap_mutator *mutator, neap_coroutine *coroutine) {
  np_stack_object *stack = &coroutine->stack;
  np_require_running(mutator, "neap_coroutine_finish");
  np_stack_lock(stack);
  NP_REQUIRE(!stack->resumed, "neap_coroutine_finish was given a coroutine that is running");
  np_stack_debt debt = np_stack_take_debt(mutator->heap, stack);
  stack->native = (np_native_stack){0};
  stack->release = NULL;
  NP_SUB(mutator->heap->counters.stack_bytes, stack->charged_bytes);
  stack->charged_bytes = 0;
  np_stack_unlock(stack);
  np_log_stack(mutator, &debt);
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
