/* Misuse that can be detected cheaply aborts, with a message that names the call and the rule. */
#include "tests/support/child.h"
#include "tests/support/waiting.h"

#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

typedef struct {
  void (*commit)(fixture *f);
  const char *subject, *reason; /* parts of the message */
} mistake;

static void commit(void *data) {
  const mistake *tried = data;
  tried->commit(fixture_open_with(&(neap_config){.options = "verify=on"}));
}

static void aborts(void **state) {
  const mistake *tried = *state;
  const char *text = assert_child_aborts(commit, *state);
  assert_contains(text, tried->subject);
  assert_contains(text, tried->reason);
}

#define ABORTS(function, subject, reason)                                                          \
  {                                                                                                \
#function, aborts, NULL, NULL, &(mistake) {                                                    \
      function, subject, reason                                                                    \
    }                                                                                              \
  }

static void *allocate(void *f) {
  return new_node(f, 0);
}

static void *store(void *data) {
  fixture *f = data;
  neap_store(f->mutator, f->roots[0], NULL);
  return NULL;
}

static void *collect_fully(void *f) {
  collect(f, NEAP_FULL);
  return NULL;
}

static void *begin_deferral(void *data) {
  neap_defer_begin(((fixture *)data)->mutator);
  return NULL;
}

static void *enter_and_defer(void *data) {
  return neap_enter(((fixture *)data)->mutator, begin_deferral, data);
}

static void allocating_while_blocked(fixture *f) {
  allocate(f); /* so that the fast path has a cell to give */
  neap_blocking(f->mutator, allocate, f);
}

static void storing_while_blocked(fixture *f) {
  f->roots[0] = allocate(f);
  neap_blocking(f->mutator, store, f);
}

static void using_the_mutator_of_another_thread(fixture *f) {
  thread_join(f->mutator, thread_start(collect_fully, f));
}

static void blocking_inside_a_deferral(fixture *f) {
  neap_defer_begin(f->mutator);
  relax(f->mutator);
}

static void detaching_inside_a_deferral(fixture *f) {
  neap_defer_begin(f->mutator);
  neap_detach(f->mutator);
}

static void forking_inside_a_deferral(fixture *f) {
  neap_defer_begin(f->mutator);
  fork();
}

static void leaving_an_entry_inside_a_deferral(fixture *f) {
  neap_blocking(f->mutator, enter_and_defer, f);
}

static void ending_a_deferral_twice(fixture *f) {
  neap_defer_begin(f->mutator);
  neap_defer_end(f->mutator);
  neap_defer_end(f->mutator);
}

static void allocate_in_destructor(void *object, void *f) {
  (void)object;
  allocate(f);
}

static void allocating_in_a_destructor(fixture *f) {
  const neap_type *type =
      register_type(f, &(neap_type_info){.destroy = allocate_in_destructor, .data = f});
  for (size_t i = 0; i < 100; i++)
    neap_alloc(f->mutator, type);
  collect(f, NEAP_FULL);
}

static void allocate_in_visit(neap_visitor *visitor, void *f) {
  (void)visitor;
  allocate(f);
}

static void allocating_in_a_root_callback(fixture *f) {
  neap_roots_add(f->mutator, allocate_in_visit, f);
  collect(f, NEAP_FULL);
}

static void destroying_a_heap_while_attached(fixture *f) {
  neap_heap_destroy(f->heap);
}

static void using_a_type_of_another_heap(fixture *f) {
  neap_alloc(f->mutator, fixture_open(NULL)->node_type);
}

static void freeing_a_handle_twice(fixture *f) {
  neap_handle *handle = neap_handle_new(f->mutator, NULL);
  neap_handle_free(f->mutator, handle);
  neap_handle_free(f->mutator, handle);
}

static void removing_more_external_memory_than_was_added(fixture *f) {
  neap_external_add(f->mutator, 100);
  neap_external_remove(f->heap, 101);
}

static void asking_for_an_unknown_collection(fixture *f) {
  collect(f, (neap_collection)7);
}

static neap_stack *resumed_stack(fixture *f) {
  neap_stack *stack = neap_stack_new(f->mutator, 4);
  neap_stack_resume(f->mutator, stack);
  return stack;
}

static void resuming_a_stack_twice(fixture *f) {
  neap_stack_resume(f->mutator, resumed_stack(f));
}

static void suspending_a_stack_that_is_not_resumed(fixture *f) {
  neap_stack_suspend(f->mutator, neap_stack_new(f->mutator, 4));
}

static void overflowing_a_value_stack(fixture *f) {
  neap_stack *stack = resumed_stack(f);
  stack->top = stack->end + 1;
  collect(f, NEAP_FULL);
}

static _Alignas(16) char other_stack[256 * KIB];

static void switching_to_a_finished_coroutine(fixture *f) {
  neap_coroutine *done =
      neap_coroutine_new(f->mutator, other_stack, sizeof other_stack, NULL, NULL);
  neap_coroutine_finish(f->mutator, done);
  neap_coroutine_switch(f->mutator, done, NULL, NULL);
}

static void making_a_coroutine_without_a_stack(fixture *f) {
  neap_coroutine_new(f->mutator, NULL, 0, NULL, NULL);
}

static fixture *switched;

static void collect_on_other_stack(void) {
  collect(switched, NEAP_FULL);
}

static void switching_stacks_behind_the_back_of_the_heap(fixture *f) {
  ucontext_t here;
  ucontext_t there;
  switched = f;
  getcontext(&there);
  /* Not a static array: qemu-user leaves no gap between those and the main stack. */
  there.uc_stack = (stack_t){.ss_sp = malloc(MIB), .ss_size = MIB};
  there.uc_link = &here;
  makecontext(&there, collect_on_other_stack, 0);
  swapcontext(&here, &there);
  free(there.uc_stack.ss_sp);
}

static void allocating_after_leaving(fixture *f) {
  allocate(f); /* so that the fast path has a cell to give */
  neap_leave(f->mutator);
  allocate(f);
}

static void *leave(void *data) {
  neap_leave(((fixture *)data)->mutator);
  return NULL;
}

static void leaving_twice(fixture *f) {
  leave(f);
  leave(f);
}

static void leaving_inside_a_deferral(fixture *f) {
  neap_defer_begin(f->mutator);
  leave(f);
}

static void leaving_while_blocked(fixture *f) {
  neap_blocking(f->mutator, leave, f);
}

static void leaving_for_another_thread(fixture *f) {
  thread_join(f->mutator, thread_start(leave, f));
}

static void leave_on_other_stack(void) {
  leave(switched);
}

static void jump_to(void *context) {
  setcontext(context);
}

static void leaving_on_a_coroutine(fixture *f) {
  ucontext_t there;
  switched = f;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
  makecontext(&there, leave_on_other_stack, 0);
  neap_coroutine_switch(f->mutator,
                        neap_coroutine_new(f->mutator, other_stack, sizeof other_stack, NULL, NULL),
                        jump_to, &there);
}

static void *reenter(void *mutator) {
  neap_reenter(mutator);
  return NULL;
}

static void reentering_a_mutator_that_is_in_use(fixture *f) {
  thread_join(f->mutator, thread_start(reenter, f->mutator));
}

static void reentering_while_running_another_mutator(fixture *f) {
  leave(f);
  neap_attach(f->heap);
  neap_reenter(f->mutator);
}

static void destroying_a_heap_with_a_left_mutator(fixture *f) {
  leave(f);
  neap_heap_destroy(f->heap);
}

static void *new_weak_box(fixture *f) {
  return neap_alloc(f->mutator, register_type(f, &(neap_type_info){.size = 8, .weak_refs = 1}));
}

static void moving_from_a_strong_slot(fixture *f) {
  neap_weak_move(f->mutator, new_weak_box(f), new_vector(f, 1));
}

static void moving_off_the_heap(fixture *f) {
  neap_weak_move(f->mutator, f->roots, new_weak_box(f));
}

static void resizing_what_is_no_array(fixture *f) {
  neap_resize(f->mutator, new_node(f, 0), 2);
}

static void resizing_a_value_stack(fixture *f) {
  neap_resize(f->mutator, neap_stack_new(f->mutator, 4), 8);
}

static void resizing_by_an_interior_pointer(fixture *f) {
  neap_resize(f->mutator, new_vector(f, 4) + 2, 8);
}

static void asking_the_capacity_of_null(fixture *f) {
  neap_capacity(f->mutator, NULL);
}

static void switching_from_a_suspended_stack(fixture *f) {
  neap_stack_switch(f->mutator, neap_stack_new(f->mutator, 4), neap_stack_new(f->mutator, 4));
}

static void switching_to_a_resumed_stack(fixture *f) {
  neap_stack *to = resumed_stack(f);
  neap_stack_switch(f->mutator, resumed_stack(f), to);
}

static bool bind_top(worker *self) {
  static uint64_t *top;
  neap_stack_bind_top(self->mutator, self->data, &top);
  return true;
}

static void binding_the_top_of_a_stack_that_another_thread_runs(fixture *f) {
  worker other;
  workers_start(f, &other, 1, bind_top, resumed_stack(f));
  workers_join(&other, 1);
}

static void growing_a_stack_that_has_overflowed(fixture *f) {
  neap_stack *stack = resumed_stack(f);
  stack->top = stack->end + 1;
  neap_stack_grow(f->mutator, stack, 1000);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      ABORTS(allocating_while_blocked, "neap_alloc", "neap_enter"),
      ABORTS(storing_while_blocked, "neap_store", "rules 3"),
      ABORTS(using_the_mutator_of_another_thread, "neap_collect", "another thread's mutator"),
      ABORTS(blocking_inside_a_deferral, "neap_blocking", "rule 4"),
      ABORTS(detaching_inside_a_deferral, "neap_detach", "rule 4"),
      ABORTS(forking_inside_a_deferral, "fork", "rule 4"),
      ABORTS(leaving_an_entry_inside_a_deferral, "neap_enter", "rule 4"),
      ABORTS(ending_a_deferral_twice, "neap_defer_end", "no deferral"),
      ABORTS(allocating_in_a_destructor, "neap_alloc", "another thread's mutator"),
      ABORTS(allocating_in_a_root_callback, "neap_alloc", "mutator"),
      ABORTS(destroying_a_heap_while_attached, "neap_heap_destroy", "detach"),
      ABORTS(using_a_type_of_another_heap, "\"node\"", "another heap"),
      ABORTS(freeing_a_handle_twice, "neap_handle_free", "freed already"),
      ABORTS(removing_more_external_memory_than_was_added, "neap_external_remove", "101"),
      ABORTS(asking_for_an_unknown_collection, "neap_collect", "7"),
      ABORTS(resuming_a_stack_twice, "resumed", "running"),
      ABORTS(suspending_a_stack_that_is_not_resumed, "neap_stack_suspend", "not resumed"),
      ABORTS(overflowing_a_value_stack, "top of value stack", "outside"),
      ABORTS(switching_to_a_finished_coroutine, "neap_coroutine_switch", "finished"),
      ABORTS(making_a_coroutine_without_a_stack, "neap_coroutine_new", "no stack"),
      ABORTS(switching_stacks_behind_the_back_of_the_heap, "does not know",
             "neap_coroutine_switch"),
      ABORTS(allocating_after_leaving, "neap_alloc", "call neap_reenter first"),
      ABORTS(leaving_twice, "neap_leave was called after", "neap_reenter"),
      ABORTS(leaving_inside_a_deferral, "neap_leave", "rule 4"),
      ABORTS(leaving_while_blocked, "neap_leave", "inside neap_blocking"),
      ABORTS(leaving_for_another_thread, "neap_leave", "another thread's mutator"),
      ABORTS(leaving_on_a_coroutine, "neap_leave", "on a coroutine"),
      ABORTS(reentering_a_mutator_that_is_in_use, "neap_reenter", "is using"),
      ABORTS(reentering_while_running_another_mutator, "neap_reenter", "leave that one first"),
      ABORTS(destroying_a_heap_with_a_left_mutator, "neap_heap_destroy", "only left"),
      ABORTS(moving_from_a_strong_slot, "neap_weak_move", "no weak slot"),
      ABORTS(moving_off_the_heap, "neap_weak_move", "no weak slot"),
      ABORTS(resizing_what_is_no_array, "neap_resize", "\"node\", which is no array"),
      ABORTS(resizing_a_value_stack, "neap_resize", "no array"),
      ABORTS(resizing_by_an_interior_pointer, "neap_resize", "not the start"),
      ABORTS(asking_the_capacity_of_null, "neap_capacity", "not the start"),
      ABORTS(switching_from_a_suspended_stack, "neap_stack_switch", "not resumed"),
      ABORTS(switching_to_a_resumed_stack, "resumed", "running"),
      ABORTS(binding_the_top_of_a_stack_that_another_thread_runs, "neap_stack_bind_top",
             "another thread"),
      ABORTS(growing_a_stack_that_has_overflowed, "top of value stack", "outside"),
  };
  return RUN_SUITE(tests, argc, argv);
}
