/* The stack machine. Every loop in a program is a call, and every call allocates a frame, which is
 * a safepoint: so the machine needs no poll for the collector. */
#include "code.h"

/* Where the machine is. Saved on the value stack, both are slots like any other. */
typedef struct {
  const instruction *next;
  frame *variables;
} position;

static inline void save(ebb_thread *thread, position at) {
  push(thread, (uintptr_t)at.next);
  push(thread, (uintptr_t)at.variables);
}

/* Goes on from the position on top of the stack, which `result` replaces. */
static inline position restore(ebb_thread *thread, value result) {
  position at;
  at.variables = to_word(pop(thread));
  at.next = to_word(pop(thread));
  push(thread, result);
  return at;
}

static value *variable(frame *variables, const instruction *step) {
  for (uint32_t depth = step->depth; depth > 0; depth--)
    variables = variables->outer;
  return &variables->variables[step->operand];
}

static value *global(const instruction *step) {
  return &((pair *)unbox(step->constant))->cdr;
}

/* Any thread may assign a variable, hence the acquiring load. */
static inline value defined(ebb_thread *thread, const instruction *step, const value *slot) {
  value found = neap_load_word(slot);
  if (found == UNSET)
    ebb_fail(thread, "%s is not defined",
             text_of(step->op == OP_LOCAL ? step->constant : car(step->constant)));
  return found;
}

static void check_count(ebb_thread *thread, const char *name, size_t count, size_t least,
                        size_t most) {
  if (count >= least && count <= most)
    return;
  size_t bound = count < least ? least : most;
  const char *side = count < least ? "at least " : "at most ";
  ebb_fail(thread, "%s takes %s%zu argument%s, not %zu", name, least == most ? "" : side, bound,
           bound == 1 ? "" : "s", count);
}

static void call_primitive(ebb_thread *thread, value *args, size_t count) {
  const primitive *function = unbox(args[-1]);
  check_count(thread, function->name, count, function->least, function->most);
  thread->primitive = function->name;
  args[-1] = function->call(thread, args, count);
  thread->primitive = NULL;
  thread->top = args;
}

/* Every loop passes through here. */
static inline void attend(ebb_thread *thread) {
  if (has_failed(thread->machine))
    ebb_stop(thread);
  if (neap_finalizer_pending(thread->mutator))
    ebb_close_dead_files(thread);
}

static inline position call(ebb_thread *thread, position from, const instruction *step) {
  size_t count = step->operand;
  value *args = thread->top - count;
  if (kind_of(args[-1]) == PRIMITIVE) {
    call_primitive(thread, args, count);
    return from;
  }
  const closure *callee = expect(thread, args[-1], CLOSURE);
  const code *body = callee->body;
  check_count(thread, text_of(body->name), count, body->parameter_count, body->parameter_count);
  attend(thread);
  frame *fresh = new_array(thread, FRAME_TYPE, body->variable_count);
  fresh->outer = callee->outer;
  for (size_t i = 0; i < body->variable_count; i++)
    fresh->variables[i] = i < count ? args[i] : UNSET;
  thread->top = args - 1;
  if (step->op == OP_CALL)
    save(thread, from);
  return (position){body->instructions, fresh};
}

static value new_closure(ebb_thread *thread, const code *body, frame *outer) {
  closure *fresh = new_object(thread, CLOSURE_TYPE);
  *fresh = (closure){body, outer};
  return box(fresh, CLOSURE);
}

/* Carries one value from a coroutine to another. */
static position transfer(ebb_thread *thread, position from, opcode op) {
  value message = pop(thread);
  value target = op == OP_RESUME ? pop(thread) : NIL;
  save(thread, from);
  if (op == OP_RESUME)
    ebb_coroutine_resume(thread, target);
  else if (!ebb_coroutine_leave(thread, false))
    ebb_fail(thread, "cannot yield outside a coroutine");
  return restore(thread, message);
}

static value run(ebb_thread *thread, position at) {
  neap_mutator *mutator = thread->mutator;
  for (;;) {
    const instruction *step = at.next++;
    if (step->line != 0)
      thread->line = step->line;
    switch (step->op) {
    case OP_CONSTANT:
      push(thread, step->constant);
      break;
    case OP_LOCAL:
      push(thread, defined(thread, step, variable(at.variables, step)));
      break;
    case OP_SET_LOCAL:
      neap_store_word(mutator, variable(at.variables, step), thread->top[-1]);
      break;
    case OP_GLOBAL:
      push(thread, defined(thread, step, global(step)));
      break;
    case OP_SET_GLOBAL:
      defined(thread, step, global(step));
      __attribute__((fallthrough));
    case OP_DEFINE_GLOBAL:
      neap_store_word(mutator, global(step), thread->top[-1]);
      break;
    case OP_CLOSURE:
      push(thread, new_closure(thread, unbox(step->constant), at.variables));
      break;
    case OP_POP:
      pop(thread);
      break;
    case OP_JUMP:
      at.next += step->operand;
      break;
    case OP_JUMP_IF_NOT:
      if (pop(thread) == FALSE)
        at.next += step->operand;
      break;
    case OP_JUMP_OR_POP:
      if (thread->top[-1] != FALSE)
        at.next += step->operand;
      else
        pop(thread);
      break;
    case OP_CALL:
    case OP_TAIL_CALL:
      at = call(thread, at, step);
      break;
    case OP_RETURN:
      at = restore(thread, pop(thread));
      break;
    case OP_RESUME:
    case OP_YIELD:
      at = transfer(thread, at, step->op);
      break;
    case OP_FINISH: {
      value result = pop(thread);
      if (!ebb_coroutine_leave(thread, true))
        return result;
      at = restore(thread, result);
    }
    }
  }
}

void ebb_begin_call(ebb_thread *thread, value procedure) {
  if (!thread->coroutine)
    ebb_coroutine_enter_main(thread);
  push(thread, procedure);
}

value ebb_finish_call(ebb_thread *thread, uint32_t count) {
  const instruction start[] = {{.op = OP_CALL, .operand = count}, {.op = OP_FINISH}};
  return run(thread, (position){start, NULL});
}

DEFINE_PRIMITIVE(is_procedure) {
  return from_bool(kind_of(args[0]) == CLOSURE || kind_of(args[0]) == PRIMITIVE);
}

static const module_type types[] = {
    {CODE_TYPE,
     {.name = "code",
      .size = sizeof(code),
      .refs = NEAP_SLOT(code, name),
      .element_size = sizeof(instruction),
      .element_refs = NEAP_SLOT(instruction, constant)}},
    {CLOSURE_TYPE,
     {.name = "closure",
      .size = sizeof(closure),
      .refs = NEAP_SLOT(closure, body) | NEAP_SLOT(closure, outer)}},
    {FRAME_TYPE,
     {.name = "frame",
      .size = sizeof(frame),
      .refs = NEAP_SLOT(frame, outer),
      .element_size = sizeof(value),
      .element_refs = 1}},
    {0},
};

static const primitive primitives[] = {{"procedure?", 1, 1, is_procedure}, {0}};

const module ebb_procedures = {types, primitives};
