/* Each coroutine has a value stack. A thread keeps only the running one resumed, so the others add
 * nothing to a pause, and one that nothing refers to is collected with all that it holds. */
#include "code.h"

#include <stdatomic.h>

typedef enum { SUSPENDED, ACTIVE, FINISHED } coroutine_state;

typedef struct coroutine {
  neap_stack *stack;
  struct coroutine *resumer;     /* NULL for a thread's main one */
  _Atomic coroutine_state state; /* the thread that made it ACTIVE owns the rest */
} coroutine;

enum { FIRST_WORDS = 32, MOST_WORDS = 1 << 20 };

/* The first value that a coroutine is resumed with is its procedure's argument. */
static const instruction start[] = {{.op = OP_CALL, .operand = 1}, {.op = OP_FINISH}};

static neap_stack *new_stack(ebb_thread *thread, size_t words) {
  return allocated(thread, neap_stack_new(thread->mutator, words));
}

static coroutine *new_coroutine(ebb_thread *thread) {
  neap_stack *stack = new_stack(thread, FIRST_WORDS);
  coroutine *fresh = new_object(thread, COROUTINE_TYPE);
  fresh->stack = stack;
  return fresh;
}

static void switch_to(ebb_thread *thread, coroutine *next) {
  if (thread->stack)
    neap_stack_suspend(thread->mutator, thread->stack);
  thread->coroutine = next;
  thread->stack = next ? next->stack : NULL;
  if (thread->stack)
    neap_stack_resume(thread->mutator, thread->stack);
}

void ebb_stack_grow(ebb_thread *thread) {
  const neap_stack *old = thread->stack;
  size_t words = (size_t)(old->top - old->base);
  if (words >= MOST_WORDS)
    ebb_fail(thread, "stack overflow: calls are nested too deeply");
  neap_stack *larger = new_stack(thread, 2 * words);
  neap_stack_resume(thread->mutator, larger); /* only a resumed stack may be written */
  memcpy(larger->base, old->base, words * sizeof(value));
  larger->top += words;
  neap_stack_suspend(thread->mutator, thread->stack);
  neap_store(thread->mutator, &thread->coroutine->stack, larger);
  thread->stack = larger;
}

void ebb_coroutine_enter_main(ebb_thread *thread) {
  switch_to(thread, new_coroutine(thread));
}

void ebb_coroutine_resume(ebb_thread *thread, value target) {
  coroutine *next = expect(thread, target, COROUTINE);
  coroutine_state state = SUSPENDED;
  if (!atomic_compare_exchange_strong(&next->state, &state, ACTIVE))
    ebb_fail(thread, "cannot resume a coroutine that %s",
             state == ACTIVE ? "is running" : "has finished");
  neap_store(thread->mutator, &next->resumer, thread->coroutine);
  switch_to(thread, next);
}

void ebb_coroutine_leave(ebb_thread *thread, bool finished) {
  coroutine *leaving = thread->coroutine;
  if (!leaving->resumer && !finished)
    ebb_fail(thread, "cannot yield outside a coroutine");
  switch_to(thread, leaving->resumer);
  neap_store(thread->mutator, &leaving->resumer, NULL);
  /* Last, because another thread may resume it at once. */
  atomic_store_explicit(&leaving->state, finished ? FINISHED : SUSPENDED, memory_order_release);
}

DEFINE_PRIMITIVE(make_coroutine) {
  const closure *procedure = expect(thread, args[0], CLOSURE);
  if (procedure->body->parameter_count != 1)
    ebb_fail_expecting(thread, "a procedure of one argument", args[0]);
  coroutine *fresh = new_coroutine(thread);
  neap_stack *stack = fresh->stack;
  neap_stack_resume(thread->mutator, stack);
  *stack->top++ = args[0];
  *stack->top++ = (uintptr_t)start;
  *stack->top++ = 0;
  neap_stack_suspend(thread->mutator, stack);
  return box(fresh, COROUTINE);
}

DEFINE_PRIMITIVE(is_finished) {
  const coroutine *asked = expect(thread, args[0], COROUTINE);
  return from_bool(asked->state == FINISHED);
}

static const module_type types[] = {
    {COROUTINE_TYPE,
     {.name = "coroutine",
      .size = sizeof(coroutine),
      .refs = NEAP_SLOT(coroutine, stack) | NEAP_SLOT(coroutine, resumer)}},
    {0},
};

static const primitive primitives[] = {
    {"make-coroutine", 1, 1, make_coroutine},
    {"finished?", 1, 1, is_finished},
    {0},
};

const module ebb_coroutines = {types, primitives};
