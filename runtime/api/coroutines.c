/* Coroutines that have native stacks. */
#include "collector/barrier.h"
#include "collector/payment.h"
#include "runtime/api/builtin.h"
#include "runtime/api/safepoints.h"
#include "runtime/api/stacks.h"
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
    np_stack_suspend(mutator, &from->stack, heap->precise_stacks ? NULL : &mutator->stack);
  if (to)
    np_stack_resume(mutator, &to->stack);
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
  NP_REQUIRE(!stack->values.resumed, "neap_coroutine_finish was given a coroutine that is running");
  np_stack_debt debt = np_stack_take_debt(mutator->heap, stack);
  stack->native = (np_native_stack){0};
  stack->release = NULL;
  NP_SUB(mutator->heap->counters.stack_bytes, stack->charged_bytes);
  stack->charged_bytes = 0;
  np_stack_unlock(stack);
  np_log_stack(mutator, &debt);
}
