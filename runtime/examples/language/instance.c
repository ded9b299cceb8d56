/* Sets an instance up on a heap, and shuts it down. */
#include "instance.h"

#include "code.h"

#include <stdlib.h>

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

static void start_up(ebb_thread *thread, const void *data) {
  (void)data;
  if (!neap_roots_add(thread->mutator, visit_roots, thread->machine))
    ebb_fail(thread, "out of memory");
  thread->machine->has_roots = true;
  for (size_t i = 0; modules[i]; i++)
    register_types(thread, modules[i]->types);
  for (size_t i = 0; modules[i]; i++)
    for (const primitive *function = modules[i]->primitives; function->name; function++)
      ebb_define(thread, function->name, box(function, PRIMITIVE));
  ebb_define(thread, "scale", from_number(thread->machine->options.scale));
  ebb_evaluate(thread, prelude, strlen(prelude), 0);
}

static void shut_down(ebb_thread *thread, const void *data) {
  (void)data;
  ebb_coroutines_abandon(thread);
  if (thread->machine->has_roots)
    neap_roots_remove(thread->mutator, visit_roots, thread->machine);
  neap_finalizer_queue_all(thread->mutator);
  ebb_close_dead_files(thread);
}

static void report(ebb_error *error, const char *message) {
  if (error)
    snprintf(error->message, sizeof error->message, "%s", message);
}

static ebb_instance *new_instance(neap_heap *heap, const ebb_options *options) {
  const char *name = options->name ? options->name : "ebb";
  size_t name_size = strlen(name) + 1;
  ebb_instance *instance = calloc(1, sizeof *instance + name_size);
  if (!instance)
    return NULL;
  instance->machine = (ebb_machine){.heap = heap,
                                    .options = *options,
                                    .roots.globals = NIL,
                                    .strings_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .threads_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .closing_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .thread_ended = PTHREAD_COND_INITIALIZER};
  instance->machine.options.name = memcpy(instance->name, name, name_size);
  instance->main.machine = &instance->machine;
  return instance;
}

ebb_instance *ebb_open_on(neap_heap *heap, const ebb_options *options, ebb_error *error) {
  bool was_attached = neap_current(heap) != NULL;
  ebb_instance *instance = new_instance(heap, options);
  neap_mutator *mutator = instance ? neap_attach(heap) : NULL;
  if (!mutator) {
    free(instance);
    report(error, "out of memory");
    return NULL;
  }
  instance->main.mutator = mutator;
  if (!was_attached) /* or else the mutator is the caller's too, and stays with its thread */
    neap_leave(mutator);
  instance->machine.options.on_error = NULL; /* starting up is no call */
  if (!ebb_perform(instance, start_up, NULL)) {
    report(error, instance->machine.error.message);
    ebb_close(instance, NULL);
    return NULL;
  }
  instance->machine.options.on_error = options->on_error;
  return instance;
}

ebb_instance *ebb_open(const ebb_options *options, ebb_error *error) {
  ebb_options chosen = options ? *options : (ebb_options){0};
  neap_config config = ebb_config();
  config.options = chosen.heap_options;
  neap_error refusal;
  neap_heap *heap = neap_heap_create(&config, &refusal);
  if (!heap) {
    report(error, refusal.message);
    return NULL;
  }
  neap_on_warning(heap, chosen.on_warning, chosen.data);
  ebb_instance *instance = ebb_open_on(heap, &chosen, error);
  if (instance)
    instance->owns_heap = true;
  else
    neap_heap_destroy(heap);
  return instance;
}

bool ebb_close(ebb_instance *instance, ebb_error *error) {
  if (!instance)
    return true;
  ebb_machine *machine = &instance->machine;
  bool closed = ebb_perform(instance, shut_down, NULL);
  if (!closed)
    report(error, machine->error.message);
  ebb_scratch_free(&instance->main);
  neap_detach(instance->main.mutator);
  if (instance->owns_heap)
    neap_heap_destroy(machine->heap);
  pthread_mutex_destroy(&machine->strings_lock);
  pthread_mutex_destroy(&machine->threads_lock);
  pthread_mutex_destroy(&machine->closing_lock);
  pthread_cond_destroy(&machine->thread_ended);
  free(instance);
  return closed;
}
