/* Sets a machine up on a heap, runs a program on it form by form, and shuts it down. */
#include "code.h"

static const module *const modules[] = {&ebb_numbers,
                                        &ebb_lists,
                                        &ebb_strings,
                                        &ebb_vectors,
                                        &ebb_weak_maps,
                                        &ebb_procedures,
                                        &ebb_coroutines,
                                        &ebb_threads,
                                        &ebb_files,
                                        &ebb_checks,
                                        NULL};

static const char prelude[] =
    "(define (times count action)"
    "  (let next ((i 0)) (when (< i count) (action i) (next (+ i 1)))))"
    "(define (map change items)"
    "  (let next ((items items) (done ()))"
    "    (if (null? items) (reverse done) (next (cdr items) (cons (change (car items)) done)))))";

neap_config ebb_config(void) {
  return (neap_config){
      .tag_mask = ~ADDRESS_MASK, .tag_value = BOX_TAG, .address_mask = ADDRESS_MASK};
}

value ebb_global(ebb_thread *thread, value name) {
  value *globals = &thread->machine->roots.globals;
  for (value list = *globals; list != NIL; list = cdr(list))
    if (car(car(list)) == name)
      return car(list);
  *globals = ebb_cons(thread, ebb_cons(thread, name, UNSET), *globals);
  return car(*globals);
}

static void define(ebb_thread *thread, const char *name, value any) {
  pair *global = unbox(ebb_global(thread, ebb_symbol(thread, name)));
  neap_store_word(thread->mutator, &global->cdr, any);
}

static void visit_roots(neap_visitor *visitor, void *data) {
  const ebb_machine *machine = data;
  neap_visit(visitor, &machine->roots, sizeof machine->roots / sizeof(value));
}

static void register_types(ebb_thread *thread, const module_type *types) {
  for (const module_type *type = types; type && type->info.name; type++) {
    neap_error error;
    thread->machine->types[type->id] =
        neap_type_register(thread->machine->heap, &type->info, &error);
    if (!thread->machine->types[type->id])
      ebb_fail(thread, "%s", error.message);
  }
}

static void start_up(ebb_thread *thread) {
  ebb_attach(thread);
  if (!neap_roots_add(thread->mutator, visit_roots, thread->machine))
    ebb_fail(thread, "out of memory");
  for (size_t i = 0; modules[i]; i++)
    register_types(thread, modules[i]->types);
  for (size_t i = 0; modules[i]; i++)
    for (const primitive *function = modules[i]->primitives; function->name; function++)
      define(thread, function->name, box(function, PRIMITIVE));
  define(thread, "scale", from_number(thread->machine->program->scale));
}

static void shut_down(ebb_thread *thread) {
  ebb_wait_for_threads(thread);
  neap_finalizer_queue_all(thread->mutator);
  ebb_close_dead_files(thread);
  neap_roots_remove(thread->mutator, visit_roots, thread->machine);
  neap_detach(thread->mutator);
}

static void evaluate(ebb_thread *thread, reader input) {
  for (value form; ebb_read(&input, &form);)
    ebb_execute(thread, ebb_compile(thread, form, input.lines));
}

void ebb_run(neap_heap *heap, const ebb_program *program) {
  ebb_machine machine = {.heap = heap,
                         .program = program,
                         .roots.globals = NIL,
                         .strings_lock = PTHREAD_MUTEX_INITIALIZER,
                         .threads_lock = PTHREAD_MUTEX_INITIALIZER,
                         .thread_ended = PTHREAD_COND_INITIALIZER};
  ebb_thread thread = {.machine = &machine};
  start_up(&thread);
  evaluate(&thread, ebb_reader(&thread, prelude, strlen(prelude), 0));
  evaluate(&thread, ebb_reader(&thread, program->source, program->length, 1));
  shut_down(&thread);
}
