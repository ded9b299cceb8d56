/* Turns forms into code. Code is a collected object from the start: in a malloc buffer, its
 * constants would be hidden from the collector. */
#include "code.h"

/* The procedure that is being compiled. */
typedef struct scope {
  ebb_thread *thread;
  value lines;
  const struct scope *outer; /* NULL for a top-level form, whose definitions are global */
  value names;               /* of its variables, the last one first */
  uint32_t name_count;
  code *body;
  uint32_t length, capacity; /* instructions */
} scope;

/* `tail` says that the procedure returns the form's value, so that a call need not come back. */
static void compile(scope *in, value form, bool tail);

static value second(value list) {
  return car(cdr(list));
}

static bool is_named(value form, const char *name) {
  return kind_of(form) == SYMBOL && strcmp(text_of(form), name) == 0;
}

/* Returns the instruction's index. */
static uint32_t emit(scope *in, instruction step) {
  neap_mutator *mutator = in->thread->mutator;
  if (in->length == in->capacity) {
    in->capacity = 2 * in->capacity + 8;
    in->body = in->body ? allocated(in->thread, neap_resize(mutator, in->body, in->capacity))
                        : new_array(in->thread, CODE_TYPE, in->capacity);
  }
  step.line = in->thread->line;
  neap_copy(mutator, &in->body->instructions[in->length], &step, sizeof step);
  return in->length++;
}

static uint32_t emit_op(scope *in, opcode op) {
  return emit(in, (instruction){.op = op});
}

static void emit_constant(scope *in, value constant) {
  emit(in, (instruction){.op = OP_CONSTANT, .constant = constant});
}

static void emit_call(scope *in, size_t count, bool tail) {
  emit(in, (instruction){.op = tail ? OP_TAIL_CALL : OP_CALL, .operand = (uint32_t)count});
}

/* Makes a jump lead to the next instruction emitted. */
static void land(scope *in, uint32_t jump) {
  in->body->instructions[jump].operand = in->length - jump - 1;
}

static code *finish(scope *in, value name, uint32_t parameter_count) {
  emit_op(in, OP_RETURN);
  neap_store_word(in->thread->mutator, &in->body->name, name);
  in->body->parameter_count = parameter_count;
  in->body->variable_count = in->name_count;
  return in->body;
}

/* ---- Variables ---- */

static bool find_local(const scope *in, value name, uint32_t *index) {
  *index = in->name_count;
  for (value names = in->names; names != NIL; names = cdr(names)) {
    --*index;
    if (car(names) == name)
      return true;
  }
  return false;
}

static void declare(scope *in, value name) {
  uint32_t index;
  expect(in->thread, name, SYMBOL);
  if (find_local(in, name, &index))
    ebb_fail(in->thread, "%s is defined twice", text_of(name));
  in->names = ebb_cons(in->thread, name, in->names);
  in->name_count++;
}

static void emit_access(scope *in, value name, opcode if_local, opcode if_global) {
  expect(in->thread, name, SYMBOL);
  instruction local = {.op = if_local, .constant = name};
  for (const scope *owner = in; owner; owner = owner->outer, local.depth++)
    if (find_local(owner, name, &local.operand)) {
      emit(in, local);
      return;
    }
  emit(in, (instruction){.op = if_global, .constant = ebb_global(in->thread, name)});
}

/* ---- Procedures ---- */

static void compile_sequence(scope *in, value forms, bool tail) {
  for (; cdr(forms) != NIL; forms = cdr(forms)) {
    compile(in, car(forms), false);
    emit_op(in, OP_POP);
  }
  compile(in, car(forms), tail);
}

static size_t compile_each(scope *in, value forms) {
  size_t count = 0;
  for (; forms != NIL; forms = cdr(forms), count++)
    compile(in, car(forms), false);
  return count;
}

static scope inside(const scope *outer) {
  return (scope){.thread = outer->thread, .lines = outer->lines, .outer = outer, .names = NIL};
}

static void emit_closure(scope *in, const code *body) {
  emit(in, (instruction){.op = OP_CLOSURE, .constant = box(body, INTERNAL)});
}

/* Of (define name ...) or (define (name ...) ...), given what follows the keyword. */
static value defined_name(value parts) {
  return kind_of(car(parts)) == PAIR ? car(car(parts)) : car(parts);
}

static void compile_procedure(scope *outer, value name, value parameters, value body) {
  scope in = inside(outer);
  for (size_t left = ebb_length(in.thread, parameters); left > 0; left--) {
    declare(&in, car(parameters));
    parameters = cdr(parameters);
  }
  uint32_t parameter_count = in.name_count;
  for (value rest = body; rest != NIL; rest = cdr(rest))
    if (kind_of(car(rest)) == PAIR && is_named(car(car(rest)), "define") && cdr(car(rest)) != NIL)
      declare(&in, defined_name(cdr(car(rest))));
  compile_sequence(&in, body, true);
  emit_closure(outer, finish(&in, name, parameter_count));
}

/* ---- Special forms. Each gets what follows its keyword ---- */

#define DEFINE_FORM(function)                                                                      \
  static void function(scope *in, value parts, __attribute__((unused)) bool tail)

DEFINE_FORM(compile_quote) {
  emit_constant(in, car(parts));
}

DEFINE_FORM(compile_lambda) {
  compile_procedure(in, ebb_symbol(in->thread, "lambda"), car(parts), cdr(parts));
}

DEFINE_FORM(compile_define) {
  uint32_t index;
  value name = defined_name(parts);
  expect(in->thread, name, SYMBOL);
  if (in->outer && !find_local(in, name, &index))
    ebb_fail(in->thread, "define belongs at the top level, or directly in a body");
  if (kind_of(car(parts)) == PAIR)
    compile_procedure(in, name, cdr(car(parts)), cdr(parts));
  else if (cdr(cdr(parts)) == NIL)
    compile(in, second(parts), false);
  else
    ebb_fail(in->thread, "%s is given more than one value", text_of(name));
  emit_access(in, name, OP_SET_LOCAL, OP_DEFINE_GLOBAL);
}

DEFINE_FORM(compile_set) {
  compile(in, second(parts), false);
  emit_access(in, car(parts), OP_SET_LOCAL, OP_SET_GLOBAL);
}

/* Pushes a procedure that can call itself by name. */
static void compile_loop(scope *outer, value name, value parameters, value body) {
  scope in = inside(outer);
  declare(&in, name);
  compile_procedure(&in, name, parameters, body);
  emit_access(&in, name, OP_SET_LOCAL, OP_SET_GLOBAL);
  emit_closure(outer, finish(&in, name, 0));
  emit_call(outer, 0, false);
}

DEFINE_FORM(compile_let) {
  ebb_thread *thread = in->thread;
  bool named = kind_of(car(parts)) == SYMBOL;
  value rest = named ? cdr(parts) : parts;
  if (cdr(rest) == NIL)
    ebb_fail(thread, "this let has no body");
  value names = NIL;
  value values = NIL;
  for (value left = ebb_reverse(thread, car(rest)); left != NIL; left = cdr(left)) {
    if (kind_of(car(left)) != PAIR || ebb_length(thread, car(left)) != 2)
      ebb_fail_expecting(thread, "(name value)", car(left));
    names = ebb_cons(thread, car(car(left)), names);
    values = ebb_cons(thread, second(car(left)), values);
  }
  if (named)
    compile_loop(in, car(parts), names, cdr(rest));
  else
    compile_procedure(in, ebb_symbol(thread, "let"), names, cdr(rest));
  emit_call(in, compile_each(in, values), tail);
}

/* Compiles a test, and forms for when it holds. The caller compiles the alternative, and then
 * lands the jump that this returns. */
static uint32_t compile_branch(scope *in, value test, value forms, bool tail) {
  compile(in, test, false);
  uint32_t to_alternative = emit_op(in, OP_JUMP_IF_NOT);
  compile_sequence(in, forms, tail);
  uint32_t to_end = emit_op(in, OP_JUMP);
  land(in, to_alternative);
  return to_end;
}

DEFINE_FORM(compile_if) {
  uint32_t to_end = compile_branch(in, car(parts), ebb_cons(in->thread, second(parts), NIL), tail);
  compile(in, cdr(cdr(parts)) == NIL ? FALSE : second(cdr(parts)), tail);
  land(in, to_end);
}

DEFINE_FORM(compile_when) {
  uint32_t to_end = compile_branch(in, car(parts), cdr(parts), tail);
  emit_constant(in, FALSE);
  land(in, to_end);
}

DEFINE_FORM(compile_cond) {
  if (parts == NIL) {
    emit_constant(in, FALSE);
    return;
  }
  value clause = car(parts);
  if (kind_of(clause) != PAIR || cdr(clause) == NIL)
    ebb_fail_expecting(in->thread, "(test form ...)", clause);
  value test = is_named(car(clause), "else") ? TRUE : car(clause);
  uint32_t to_end = compile_branch(in, test, cdr(clause), tail);
  compile_cond(in, cdr(parts), tail);
  land(in, to_end);
}

DEFINE_FORM(compile_and) {
  compile(in, car(parts), tail && cdr(parts) == NIL);
  if (cdr(parts) == NIL)
    return;
  uint32_t to_false = emit_op(in, OP_JUMP_IF_NOT);
  compile_and(in, cdr(parts), tail);
  emit(in, (instruction){.op = OP_JUMP, .operand = 1});
  land(in, to_false);
  emit_constant(in, FALSE);
}

DEFINE_FORM(compile_or) {
  compile(in, car(parts), tail && cdr(parts) == NIL);
  if (cdr(parts) == NIL)
    return;
  uint32_t to_end = emit_op(in, OP_JUMP_OR_POP);
  compile_or(in, cdr(parts), tail);
  land(in, to_end);
}

DEFINE_FORM(compile_resume) {
  if (compile_each(in, parts) == 1)
    emit_constant(in, FALSE);
  emit_op(in, OP_RESUME);
}

DEFINE_FORM(compile_yield) {
  compile(in, parts == NIL ? FALSE : car(parts), false);
  emit_op(in, OP_YIELD);
}

typedef struct {
  const char *keyword, *usage;
  size_t least, most; /* parts */
  void (*compile)(scope *in, value parts, bool tail);
} special_form;

static const special_form special_forms[] = {
    {"quote", "(quote form)", 1, 1, compile_quote},
    {"lambda", "(lambda (name ...) form ...)", 2, SIZE_MAX, compile_lambda},
    {"define", "(define name value) or (define (name ...) form ...)", 2, SIZE_MAX, compile_define},
    {"set!", "(set! name value)", 2, 2, compile_set},
    {"let", "(let [name] ((name value) ...) form ...)", 2, SIZE_MAX, compile_let},
    {"begin", "(begin form ...)", 1, SIZE_MAX, compile_sequence},
    {"if", "(if test form [form])", 2, 3, compile_if},
    {"when", "(when test form ...)", 2, SIZE_MAX, compile_when},
    {"cond", "(cond (test form ...) ...) with 1 to 255 clauses", 1, ANY_COUNT, compile_cond},
    {"and", "(and form ...) with 1 to 255 forms", 1, ANY_COUNT, compile_and},
    {"or", "(or form ...) with 1 to 255 forms", 1, ANY_COUNT, compile_or},
    {"resume", "(resume coroutine [value])", 1, 2, compile_resume},
    {"yield", "(yield [value])", 0, 1, compile_yield},
    {0},
};

static void compile_list(scope *in, value form, bool tail) {
  const special_form *special = special_forms;
  while (special->keyword && !is_named(car(form), special->keyword))
    special++;
  if (!special->keyword) {
    emit_call(in, compile_each(in, form) - 1, tail);
    return;
  }
  size_t count = ebb_length(in->thread, cdr(form));
  if (count < special->least || count > special->most)
    ebb_fail_expecting(in->thread, special->usage, form);
  special->compile(in, cdr(form), tail);
}

static void compile(scope *in, value form, bool tail) {
  ebb_thread *thread = in->thread;
  if (kind_of(form) == SYMBOL) {
    emit_access(in, form, OP_LOCAL, OP_GLOBAL);
  } else if (kind_of(form) == PAIR) {
    uint32_t line = thread->line;
    thread->line =
        (uint32_t)to_number(ebb_weak_map_get(thread, in->lines, form, from_number(line)));
    compile_list(in, form, tail);
    thread->line = line;
  } else {
    emit_constant(in, form);
  }
}

value ebb_compile(ebb_thread *thread, value form, value lines) {
  scope top = {.thread = thread, .lines = lines, .names = NIL};
  compile(&top, form, true);
  const code *body = finish(&top, ebb_symbol(thread, "top level"), 0);
  closure *procedure = new_object(thread, CLOSURE_TYPE);
  procedure->body = body;
  return box(procedure, CLOSURE);
}
