/* A virtual machine's value stacks, which the interpreter writes with plain stores. */
/* wraps: neap_stack_switch_slow */
#include "tests/support/held_cycle.h"
#include "tests/support/stepped_cycle.h"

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

/* It is suspended, and its first `depth` words are zeros. */
static neap_stack *new_stack_of_zeros(fixture *f, size_t depth, size_t room) {
  neap_stack *stack = neap_stack_new(f->mutator, room);
  neap_stack_resume(f->mutator, stack);
  stack->top += depth;
  neap_stack_suspend(f->mutator, stack);
  return stack;
}

static void a_store_anywhere_in_an_old_suspended_stack_keeps_the_young(void **state) {
  fixture *f = *state;
  static const size_t depths[] = {1, 100, 50000};
  for (size_t id = 0; id < LENGTH(depths); id++) {
    neap_stack *stack = f->roots[id] = new_stack_of_zeros(f, depths[id], depths[id]);
    collect(f, NEAP_FULL);
    store_mortal(f, stack->top - 1, id);
    collect(f, NEAP_EDEN);
    assert_alive(f, id);
    neap_store(f->mutator, stack->top - 1, NULL);
    collect(f, NEAP_FULL);
    assert_dead(f, id);
  }
}

/* An open upvalue does not know whether its stack is running. */
static void a_store_in_a_cycle_loses_neither_word_whether_suspended_or_not(void **state) {
  fixture *f = *state;
  for (size_t round = 0; round < 2 * MOMENTS; round++) {
    size_t id = 2 * round;
    bool resumed = round % 2;
    neap_stack *stack = f->roots[0] = new_stack_of_zeros(f, 1000, 1000);
    store_mortal(f, stack->top - 1, id);
    stepped_cycle cycle;
    step_to(&cycle, f, (moment)(round / 2));
    if (resumed)
      neap_stack_resume(f->mutator, stack);
    f->roots[1] = (void *)(uintptr_t)stack->top[-1];
    store_mortal(f, stack->top - 1, id + 1);
    if (resumed)
      neap_stack_suspend(f->mutator, stack);
    step_to_end(&cycle);
    collect_both(f);
    assert_int_equal(deaths_among(f, id, id + 2), 0);
  }
}

static void a_switch_makes_one_stack_a_root_in_place_of_another(void **state) {
  fixture *f = *state;
  neap_stack *stacks[3];
  for (size_t id = 0; id < 3; id++) {
    stacks[id] = f->roots[id] = new_stack_of_zeros(f, 1, 1);
    store_mortal(f, stacks[id]->base, id);
  }
  neap_stack_resume(f->mutator, stacks[0]);
  neap_stack_resume(f->mutator, stacks[1]);
  neap_stack_switch(f->mutator, stacks[1], stacks[2]);
  neap_stack_switch(f->mutator, stacks[2], stacks[2]);
  neap_stack_switch(f->mutator, stacks[0], stacks[1]); /* not the latest to be resumed */
  f->roots[0] = f->roots[1] = f->roots[2] = NULL;
  collect(f, NEAP_FULL);
  assert_dead(f, 0);
  assert_int_equal(f->deaths, 1);
}

static size_t slow_switches;

void __real_neap_stack_switch_slow(neap_mutator *mutator, neap_stack *from, neap_stack *to);
void __wrap_neap_stack_switch_slow(neap_mutator *mutator, neap_stack *from, neap_stack *to);

void __wrap_neap_stack_switch_slow(neap_mutator *mutator, neap_stack *from, neap_stack *to) {
  slow_switches++;
  __real_neap_stack_switch_slow(mutator, from, to);
}

static void between_cycles_only_the_first_switch_from_a_stack_is_slow(void **state) {
  fixture *f = *state;
  enum { SWITCHES = 200, ROUNDS = 3 };
  neap_stack *pair[2];
  for (size_t i = 0; i < 2; i++)
    pair[i] = f->roots[i] = neap_stack_new(f->mutator, ROUNDS * SWITCHES);
  neap_stack_resume(f->mutator, pair[0]);
  for (size_t round = 0; round < ROUNDS; round++) {
    collect(f, NEAP_EDEN);
    slow_switches = 0;
    for (size_t i = 0; i < SWITCHES; i++) {
      push_mortal(f, pair[i % 2], round * SWITCHES + i);
      neap_stack_switch(f->mutator, pair[i % 2], pair[1 - i % 2]);
    }
    assert_at_most(slow_switches, 2);
  }
  collect_both(f);
  assert_int_equal(f->deaths, 0);
}

static void a_switch_in_a_cycle_loses_nothing_that_is_popped_or_pushed(void **state) {
  fixture *f = *state;
  for (moment when = 0; when < MOMENTS; when++) {
    size_t id = 2 * (size_t)when;
    neap_stack *running = f->roots[0] = neap_stack_new(f->mutator, 1);
    neap_stack *other = f->roots[1] = new_stack_of_zeros(f, 1, 1);
    store_mortal(f, other->base, id);
    neap_stack_resume(f->mutator, running);
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    neap_stack_switch(f->mutator, running, other);
    uint64_t word = (uintptr_t)pop(other);
    push_mortal(f, other, id + 1);
    neap_stack_switch(f->mutator, other, running);
    *running->top++ = word;
    step_to_end(&cycle);
    collect_both(f);
    assert_int_equal(deaths_among(f, id, id + 2), 0);
    neap_stack_suspend(f->mutator, running);
  }
}

static void push_mortal_at(fixture *f, uint64_t **top, uint64_t id) {
  uint64_t word = (uintptr_t)new_mortal(f, id);
  *(*top)++ = word;
}

static void several_stacks_share_the_top_in_a_machine(void **state) {
  fixture *f = *state;
  enum { FIBERS = 5, DEPTH = 40 };
  uint64_t *top = NULL;
  neap_stack **fibers = (neap_stack **)f->roots;
  for (size_t i = 0; i < FIBERS; i++) {
    fibers[i] = neap_stack_new(f->mutator, DEPTH);
    neap_stack_bind_top(f->mutator, fibers[i], &top);
  }
  assert_null(top);
  neap_stack_resume(f->mutator, fibers[0]);
  for (size_t id = 0; id < FIBERS * DEPTH; id++) {
    neap_stack *running = fibers[id % FIBERS];
    assert_ptr_equal(top, running->base + id / FIBERS);
    push_mortal_at(f, &top, id);
    if (id % 23 == 0)
      collect(f, id % 2 ? NEAP_EDEN : NEAP_FULL);
    neap_stack_switch(f->mutator, running, fibers[(id + 1) % FIBERS]);
    assert_ptr_equal(running->top, running->base + id / FIBERS + 1);
  }
  top -= DEPTH / 2;
  collect_both(f);
  neap_stack_suspend(f->mutator, fibers[0]);
  assert_int_equal(f->deaths, DEPTH / 2);
}

static void binding_and_unbinding_a_resumed_stack_carry_the_top_across(void **state) {
  fixture *f = *state;
  neap_stack *stack = neap_stack_new(f->mutator, 3);
  uint64_t *top = NULL;
  neap_stack_resume(f->mutator, stack);
  push_mortal(f, stack, 0);
  neap_stack_bind_top(f->mutator, stack, &top);
  push_mortal_at(f, &top, 1);
  neap_stack_bind_top(f->mutator, stack, NULL);
  top = NULL;
  push_mortal(f, stack, 2);
  collect_both(f);
  assert_ptr_equal(stack->top, stack->base + 3);
  assert_int_equal(f->deaths, 0);
}

static void a_stack_keeps_the_object_that_holds_its_top(void **state) {
  fixture *f = *state;
  for (size_t resumed = 0; resumed < 2; resumed++) {
    neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
    if (resumed)
      neap_stack_resume(f->mutator, stack);
    collect(f, NEAP_FULL);
    node *machine = new_mortal(f, resumed);
    uint64_t **top = (uint64_t **)&machine->seal; /* which is no slot */
    neap_stack_bind_top(f->mutator, stack, top);
    if (resumed)
      f->roots[0] = NULL;
    collect_both(f);
    assert_alive(f, resumed);
    neap_stack_bind_top(f->mutator, stack, NULL);
    collect(f, NEAP_FULL);
    assert_dead(f, resumed);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(only_the_words_below_top_are_slots),
      EVERY_MODE(a_stack_is_a_root_only_while_resumed),
      EVERY_MODE(ten_thousand_old_stacks_keep_young_sole_references),
      WITH(a_stack_used_during_marking_loses_neither_old_nor_new, ""),
      WITH(a_stack_used_during_marking_loses_neither_old_nor_new, "verify=on"),
      BOTH_WAYS(detaching_suspends_the_stacks_of_a_thread, ""),
      EVERY_MODE(a_store_anywhere_in_an_old_suspended_stack_keeps_the_young),
      PLAIN_AND_VERIFIED(a_store_in_a_cycle_loses_neither_word_whether_suspended_or_not),
      EVERY_MODE(a_switch_makes_one_stack_a_root_in_place_of_another),
      BOTH_WAYS(between_cycles_only_the_first_switch_from_a_stack_is_slow, "reducer=off"),
      PLAIN_AND_VERIFIED(a_switch_in_a_cycle_loses_nothing_that_is_popped_or_pushed),
      EVERY_MODE(several_stacks_share_the_top_in_a_machine),
      BOTH_WAYS(binding_and_unbinding_a_resumed_stack_carry_the_top_across, "verify=on"),
      EVERY_MODE(a_stack_keeps_the_object_that_holds_its_top),
  };
  return RUN_SUITE(tests, argc, argv);
}
