/* The host's calls. Each takes the instance's mutator over with neap_reenter and gives it up with
 * neap_leave, so no collection waits for the host, and the next call may come from any thread. */
#include "code.h"
#include "instance.h"

#include <math.h>

typedef struct {
  const char *global;
  const ebb_value *args;
  size_t count;
} invocation;

ebb_value ebb_number(double number) {
  return (ebb_value){.kind = EBB_NUMBER, .number = number};
}

ebb_value ebb_string(const char *text) {
  return (ebb_value){.kind = EBB_STRING, .text = text, .length = strlen(text)};
}

static ebb_value error_of(const char *message) {
  return (ebb_value){.kind = EBB_ERROR, .text = message, .length = strlen(message)};
}

static value from_host(ebb_thread *thread, const ebb_value *given) {
  switch (given->kind) {
  case EBB_NUMBER: /* the host's NaN may have any bits, even those of a box */
    return from_number(isnan(given->number) ? (double)NAN : given->number);
  case EBB_STRING:
    return ebb_intern(thread, STRING, given->length > 0 ? given->text : "", given->length);
  case EBB_BOOLEAN:
    return from_bool(given->truth);
  default:
    ebb_fail(thread, "an argument must be a number, a string or a boolean");
  }
}

/* Objects never move, so the host can read a string where it is, for as long as that is a root. */
static void give_to_host(ebb_thread *thread, value result) {
  ebb_machine *machine = thread->machine;
  machine->roots.result = kind_of(result) == STRING ? result : NIL;
  if (kind_of(result) == NUMBER) {
    machine->result = ebb_number(to_number(result));
  } else if (kind_of(result) == STRING) {
    const string *text = unbox(result);
    machine->result = (ebb_value){.kind = EBB_STRING, .text = text->bytes, .length = text->length};
  } else {
    bool is_boolean = result == TRUE || result == FALSE;
    machine->result =
        (ebb_value){.kind = is_boolean ? EBB_BOOLEAN : EBB_OTHER, .truth = result == TRUE};
  }
}

bool ebb_perform(ebb_instance *instance, ebb_work *work, const void *data) {
  ebb_thread *thread = &instance->main;
  bool was_left = neap_reenter(thread->mutator);
  atomic_store_explicit(&instance->machine.failed, false, memory_order_relaxed);
  ebb_try(thread, work, data);
  ebb_wait_for_threads(thread);
  ebb_scratch_trim(thread);
  ebb_stack_trim(thread);
  if (was_left)
    neap_leave(thread->mutator);
  return !has_failed(&instance->machine);
}

static ebb_value serve(ebb_instance *instance, ebb_work *work, const void *data) {
  /* Pairs with the release below, so that this thread sees all that the last caller did. */
  if (atomic_exchange_explicit(&instance->in_call, true, memory_order_acquire))
    return error_of("the instance is in another call");
  instance->main.line = 0;
  ebb_value result = ebb_perform(instance, work, data) ? instance->machine.result
                                                       : error_of(instance->machine.error.message);
  atomic_store_explicit(&instance->in_call, false, memory_order_release);
  return result;
}

value ebb_evaluate(ebb_thread *thread, const char *source, size_t length, uint32_t first_line) {
  reader input = ebb_reader(thread, source, length, first_line);
  value result = FALSE;
  for (value form; ebb_read(&input, &form);) {
    ebb_begin_call(thread, ebb_compile(thread, form, input.lines));
    result = ebb_finish_call(thread, 0);
  }
  return result;
}

static void evaluate_source(ebb_thread *thread, const void *data) {
  const ebb_value *source = data;
  give_to_host(thread, ebb_evaluate(thread, source->text, source->length, 1));
}

ebb_value ebb_eval(ebb_instance *instance, const char *source, size_t length) {
  return serve(instance, evaluate_source, &(ebb_value){.text = source, .length = length});
}

static void invoke(ebb_thread *thread, const void *data) {
  const invocation *asked = data;
  value global = ebb_find_global(thread, ebb_symbol(thread, asked->global));
  if (global == NIL || cdr(global) == UNSET)
    ebb_fail(thread, "%s is not defined", asked->global);
  ebb_begin_call(thread, cdr(global));
  for (size_t i = 0; i < asked->count; i++)
    push(thread, from_host(thread, &asked->args[i]));
  give_to_host(thread, ebb_finish_call(thread, (uint32_t)asked->count));
}

ebb_value ebb_call(ebb_instance *instance, const char *global, const ebb_value *args,
                   size_t count) {
  return serve(instance, invoke, &(invocation){global, args, count});
}
