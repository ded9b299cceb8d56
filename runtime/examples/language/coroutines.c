/* Each coroutine has a value stack. A thread keeps only the running one resumed, so the others add
 * nothing to a pause, and one that nothing refers to is collected with all that it holds.
 *
 * A stack's first word is its coroutine. So the running stack, which is a root even while the
 * instance is left, keeps alive the whole chain of coroutines that are waiting for it. */
#include "code.h"

typedef enum { SUSPENDED, ACTIVE, FINISHED } coroutine_state;

typedef struct coroutine {
  neap_stack *stack;
  struct coroutine *resumer;     /* NULL for a thread's main one */
  value **bound_top;             /* where the stack expects its top: in the last thread to run it */
  _Atomic coroutine_state state; /* the thread that made it ACTIVE owns the rest */
} coroutine;

enum { FIRST_WORDS = 32, MOST_KEPT_WORDS = 1024, MOST_WORDS = 1 << 20 };

/* The first value that a coroutine is resumed with is its procedure's argument. */
static const instruction start[] = {{.op = OP_CALL, .operand = 1}, {.op = OP_FINISH}};

static coroutine *new_coroutine(ebb_thread *thread) {
  neap_stack *stack = allocated(thread, neap_stack_new(thread->mutator, FIRST_WORDS));
  coroutine *fresh = new_object(thread, COROUTINE_TYPE);
  fresh->stack = stack;
  return fresh;
}

static void switch_to(ebb_thread *thread, coroutine *next) {
  if (next->bound_top != &thread->top) {
    next->bound_top = &thread->top;
    neap_stack_bind_top(thread->mutator, next->stack, next->bound_top);
  }
  if (thread->coroutine)
    neap_stack_switch(thread->mutator, thread->coroutine->stack, next->stack);
  else
    neap_stack_resume(thread->mutator, next->stack);
  thread->coroutine = next;
  thread->end = next->stack->end;
}

static size_t room_in(const coroutine *running) {
  return (size_t)(running->stack->end - running->stack->base);
}

void ebb_stack_grow(ebb_thread *thread) {
  coroutine *running = thread->coroutine;
  size_t words = room_in(running);
  if (words >= MOST_WORDS)
    ebb_fail(thread, "stack overflow: calls are nested too deeply");
  words = 2 * words < MOST_WORDS ? 2 * words : MOST_WORDS;
  neap_stack *larger = allocated(thread, neap_stack_grow(thread->mutator, running->stack, words));
  neap_store(thread->mutator, &running->stack, larger);
  thread->end = larger->end;
}

void ebb_stack_trim(ebb_thread *thread) {
  if (thread->coroutine && room_in(thread->coroutine) > MOST_KEPT_WORDS)
    ebb_coroutines_abandon(thread);
}

/* Makes a new coroutine the running one. */
static coroutine *switch_to_new(ebb_thread *thread) {
  coroutine *fresh = new_coroutine(thread);
  switch_to(thread, fresh);
  push(thread, (uintptr_t)fresh);
  return fresh;
}

void ebb_coroutine_enter_main(ebb_thread *thread) {
  switch_to_new(thread);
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

bool ebb_coroutine_leave(ebb_thread *thread, bool finished) {
  coroutine *leaving = thread->coroutine;
  if (!leaving->resumer)
    return false;
  switch_to(thread, leaving->resumer);
  neap_store(thread->mutator, &leaving->resumer, NULL);
  /* Last, because another thread may resume it at once. */
  atomic_store_explicit(&leaving->state, finished ? FINISHED : SUSPENDED, memory_order_release);
  return true;
}

void ebb_coroutines_abandon(ebb_thread *thread) {
  if (!thread->coroutine)
    return;
  do /* the program may still hold the coroutine, which should not hold its dead calls */
    thread->top = thread->coroutine->stack->base + 1;
  while (ebb_coroutine_leave(thread, true));
  neap_stack_suspend(thread->mutator, thread->coroutine->stack);
  thread->coroutine = NULL;
}

DEFINE_PRIMITIVE(make_coroutine) {
  const closure *procedure = expect(thread, args[0], CLOSURE);
  if (procedure->body->parameter_count != 1)
    ebb_fail_expecting(thread, "a procedure of one argument", args[0]);
  coroutine *maker = thread->coroutine;
  coroutine *fresh = switch_to_new(thread); /* only a resumed stack takes plain stores */
  push(thread, box(procedure, CLOSURE));
  push(thread, (uintptr_t)start);
  push(thread, 0);
  switch_to(thread, maker);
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
