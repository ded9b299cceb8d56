/* Value stacks.
 *
 * Between cycles nobody reads a suspended stack and there is nothing to log. So once the card of
 * the one that is suspended is dirty, a switch is only the plain stores of the inline path. */
#include "audit/verifier/suspended.h"
#include "runtime/api/arrays.h"
#include "runtime/api/builtin.h"
#include "runtime/api/safepoints.h"
#include "runtime/api/stacks.h"
#include "runtime/heap/probes.h"
#include "runtime/os/report.h"

static size_t room_in(const neap_mutator *mutator, const np_stack_object *stack) {
  return (np_size_of_cell(mutator->heap, stack) - sizeof *stack) / sizeof(uint64_t);
}

static neap_stack *set_up(const neap_mutator *mutator, np_stack_object *stack, size_t words) {
  uint64_t *base = (uint64_t *)(stack + 1);
  stack->values =
      (neap_stack){.base = base, .top = base, .end = base + words, .top_at = &stack->values.top};
  np_verifier_stack_made(mutator->heap, stack);
  return &stack->values;
}

static void *new_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_stack_new");
  size_t words = call->words[0];
  np_stack_object *stack = np_allocate_builtin(mutator, NP_VALUE_STACK_TYPE, words, 0, 0);
  return stack ? set_up(mutator, stack, words) : NULL;
}

neap_stack *neap_stack_new(neap_mutator *mutator, size_t words) {
  return np_capture(mutator, words, 0, 0, 0, new_body);
}

static void resume(neap_mutator *mutator, neap_stack *stack) {
  np_step(NP_STEP_SWITCH_STACK);
  np_stack_resume(mutator, np_stack_of(stack));
  stack->next_resumed = mutator->head.resumed;
  mutator->head.resumed = stack;
}

/* Where the mutator's list points to the stack; or its end, if the stack is not there. */
static neap_stack **link_to(neap_mutator *mutator, const neap_stack *stack) {
  neap_stack **link = &mutator->head.resumed;
  while (*link && *link != stack)
    link = &(*link)->next_resumed;
  return link;
}

static void suspend(neap_mutator *mutator, neap_stack *stack, const char *function) {
  neap_stack **link = link_to(mutator, stack);
  NP_REQUIRE(*link, "%s was given a stack that this thread has not resumed", function);
  *link = stack->next_resumed;
  np_stack_suspend(mutator, np_stack_of(stack), NULL);
}

void neap_stack_resume(neap_mutator *mutator, neap_stack *stack) {
  np_require_running(mutator, "neap_stack_resume");
  resume(mutator, stack);
  neap_safepoint(mutator);
}

static void *suspend_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_stack_suspend");
  np_poll(mutator);
  suspend(mutator, (neap_stack *)call->words[0], "neap_stack_suspend");
  return NULL;
}

void neap_stack_suspend(neap_mutator *mutator, neap_stack *stack) {
  np_require_running(mutator, "neap_stack_suspend");
  if (neap_run_bound(mutator) == 0)
    np_capture(mutator, (uintptr_t)stack, 0, 0, 0, suspend_body);
  else
    suspend(mutator, stack, "neap_stack_suspend");
}

void neap_stack_switch_slow(neap_mutator *mutator, neap_stack *from, neap_stack *to) {
  np_require_running(mutator, "neap_stack_switch");
  suspend(mutator, from, "neap_stack_switch");
  resume(mutator, to);
}

/* Other stacks may be bound to the same place, so a suspended one must leave that as it is. */
void neap_stack_bind_top(neap_mutator *mutator, neap_stack *stack, uint64_t **top) {
  np_require_running(mutator, "neap_stack_bind_top");
  np_stack_object *object = np_stack_of(stack);
  bool is_own = *link_to(mutator, stack);
  np_stack_lock(object);
  NP_REQUIRE(is_own || !stack->resumed,
             "neap_stack_bind_top was given a stack that another thread has resumed");
  uint64_t *now = np_stack_top(stack);
  stack->top_at = top ? top : &stack->top;
  if (is_own)
    *stack->top_at = now;
  np_stack_unlock(object);
  neap_store(mutator, &object->object, top);
}

static uint64_t **bound_top(const neap_stack *stack) {
  return stack->top_at == &stack->top ? NULL : stack->top_at;
}

/* Both are resumed meanwhile, which makes plain moves of their words right. */
static void take_over(neap_mutator *mutator, neap_stack *larger, neap_stack *outgrown) {
  bool was_resumed = *link_to(mutator, outgrown);
  uint64_t **top = bound_top(outgrown);
  neap_stack_bind_top(mutator, outgrown, NULL);
  if (!was_resumed)
    resume(mutator, outgrown);
  resume(mutator, larger);
  size_t words = np_stack_words(np_stack_of(outgrown));
  NP_REQUIRE(words <= (size_t)(outgrown->end - outgrown->base),
             "the top of value stack %p is outside it", (void *)outgrown);
  np_move_bytes(mutator, NULL, larger->base, outgrown->base, words * sizeof(uint64_t));
  larger->top = larger->base + words;
  outgrown->top = outgrown->base;
  suspend(mutator, outgrown, "neap_stack_grow");
  if (!was_resumed)
    suspend(mutator, larger, "neap_stack_grow");
  neap_stack_bind_top(mutator, larger, top);
}

static void *grow_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_stack_grow");
  np_stack_object *stack = (np_stack_object *)call->words[0];
  size_t words = call->words[1];
  if (words <= (size_t)(stack->values.end - stack->values.base))
    return stack;
  np_stack_object *larger = np_make_room(mutator, stack, words);
  if (larger == stack) {
    np_stack_lock(stack);
    stack->values.end = stack->values.base + room_in(mutator, stack);
    np_stack_unlock(stack);
  } else if (larger) {
    take_over(mutator, set_up(mutator, larger, room_in(mutator, larger)), &stack->values);
  }
  return larger;
}

neap_stack *neap_stack_grow(neap_mutator *mutator, neap_stack *stack, size_t words) {
  return np_capture(mutator, (uintptr_t)stack, words, 0, 0, grow_body);
}
