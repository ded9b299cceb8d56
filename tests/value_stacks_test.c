/* A virtual machine's value stacks, which the interpreter writes with plain stores. */
#include "tests/support/held_cycle.h"

static void push_mortal(fixture *f, neap_stack *stack, uint64_t id) {
  uint64_t word = (uintptr_t)new_mortal(f, id);
  *stack->top++ = word;
}

static void *pop(neap_stack *stack) {
  void *object = (void *)(uintptr_t) * --stack->top;
  *stack->top = 0;
  return object;
}

static void only_the_words_below_top_are_slots(void **state) {
  fixture *f = *state;
  static const size_t sizes[] = {2, 100, 50000};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    neap_stack *stack = f->roots[i] = neap_stack_new(f->mutator, sizes[i]);
    assert_ptr_equal(stack->top, stack->base);
    assert_at_least(stack->end - stack->base, sizes[i]);
    f->deaths = 0;
    neap_stack_resume(f->mutator, stack);
    for (size_t id = 0; id < sizes[i]; id++)
      push_mortal(f, stack, id);
    collect_both(f);
    assert_int_equal(f->deaths, 0);
    stack->top -= sizes[i] / 2;
    neap_stack_suspend(f->mutator, stack);
    collect_both(f);
    assert_int_equal(f->deaths, sizes[i] / 2);
  }
}

static void a_stack_is_a_root_only_while_resumed(void **state) {
  fixture *f = *state;
  neap_stack *stacks[3];
  for (size_t id = 0; id < 3; id++) {
    stacks[id] = neap_stack_new(f->mutator, 1);
    neap_stack_resume(f->mutator, stacks[id]);
    push_mortal(f, stacks[id], id);
  }
  static const size_t order[] = {1, 0, 2};
  for (size_t i = 0; i < LENGTH(order); i++) {
    collect_both(f);
    assert_int_equal(f->deaths, i);
    neap_stack_suspend(f->mutator, stacks[order[i]]);
    collect(f, NEAP_FULL);
    assert_dead(f, order[i]);
  }
  assert_int_equal(stats_of(f).live_bytes, 0);
}

static void ten_thousand_old_stacks_keep_young_sole_references(void **state) {
  fixture *f = *state;
  enum { COUNT = 10000, ROUNDS = 3 };
  neap_stack **all = f->roots[0] = new_vector(f, COUNT);
  for (size_t i = 0; i < COUNT; i++)
    neap_store(f->mutator, &all[i], neap_stack_new(f->mutator, ROUNDS));
  collect(f, NEAP_FULL);
  for (size_t round = 0; round < ROUNDS; round++) {
    for (size_t i = 0; i < COUNT; i++) {
      neap_stack_resume(f->mutator, all[i]);
      push_mortal(f, all[i], round * COUNT + i);
      neap_stack_suspend(f->mutator, all[i]);
    }
    collect(f, NEAP_EDEN);
    assert_int_equal(f->deaths, 0);
  }
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, ROUNDS * COUNT);
}

static void a_stack_used_during_marking_loses_neither_old_nor_new(void **state) {
  fixture *f = *state;
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, stack);
  push_mortal(f, stack, 0);
  neap_stack_suspend(f->mutator, stack);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  neap_stack_resume(f->mutator, stack);
  f->roots[1] = pop(stack);
  push_mortal(f, stack, 1);
  neap_stack_suspend(f->mutator, stack);
  cycle_finish(&cycle);
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 0);
}

static bool leave_it_resumed(worker *self) {
  neap_stack *stack = self->data;
  neap_stack_resume(self->mutator, stack);
  uint64_t word = (uintptr_t)node_new(self->mutator, self->f->mortal_type, 0);
  *stack->top++ = word;
  return word != 0;
}

static void detaching_suspends_the_stacks_of_a_thread(void **state) {
  fixture *f = *state;
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
  collect(f, NEAP_FULL);
  worker other;
  workers_start(f, &other, 1, leave_it_resumed, stack);
  workers_join(&other, 1);
  collect_both(f);
  assert_alive(f, 0);
  neap_stack_resume(f->mutator, stack);
  assert_true(node_is(pop(stack), 0));
  neap_stack_suspend(f->mutator, stack);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(only_the_words_below_top_are_slots),
      EVERY_MODE(a_stack_is_a_root_only_while_resumed),
      EVERY_MODE(ten_thousand_old_stacks_keep_young_sole_references),
      WITH(a_stack_used_during_marking_loses_neither_old_nor_new, ""),
      WITH(a_stack_used_during_marking_loses_neither_old_nor_new, "verify=on"),
      BOTH_WAYS(detaching_suspends_the_stacks_of_a_thread, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
