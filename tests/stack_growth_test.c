/* neap_stack_grow: in place or by moving, a value stack keeps its words, its top and its state. */
#include "tests/support/stepped_cycle.h"

enum { SMALL = 3, LARGE = 40000 }; /* words: in a shared block, and in blocks of its own */

static void push_mortal(fixture *f, uint64_t **top, uint64_t id) {
  uint64_t word = (uintptr_t)new_mortal(f, id);
  *(*top)++ = word;
}

/* It is resumed and at roots[0], and holds the mortals from `first`. */
static neap_stack *new_stack(fixture *f, size_t room, size_t first, size_t depth) {
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, room);
  neap_stack_resume(f->mutator, stack);
  for (size_t i = 0; i < depth; i++)
    push_mortal(f, &stack->top, first + i);
  return stack;
}

static neap_stack *grow_to(fixture *f, neap_stack *stack, size_t words) {
  neap_stack *grown = f->roots[0] = neap_stack_grow(f->mutator, stack, words);
  assert_non_null(grown);
  assert_at_least(grown->end - grown->base, words);
  return grown;
}

static void assert_holds(const fixture *f, const neap_stack *stack, size_t first, size_t depth) {
  assert_ptr_equal(stack->top, stack->base + depth);
  assert_int_equal(deaths_among(f, first, first + depth), 0);
  for (size_t i = 0; i < depth; i++)
    assert_true(node_is((node *)(uintptr_t)stack->base[i], first + i));
}

static void a_stack_that_has_the_room_is_left_as_it_is(void **state) {
  fixture *f = *state;
  neap_stack *stack = new_stack(f, 100, 0, SMALL);
  const uint64_t *end = stack->end;
  assert_ptr_equal(grow_to(f, stack, 0), stack);
  assert_ptr_equal(grow_to(f, stack, 100), stack);
  assert_ptr_equal(stack->end, end);
  assert_holds(f, stack, 0, SMALL);
}

static void a_large_stack_grows_into_the_blocks_beside_it(void **state) {
  fixture *f = *state;
  new_mortal(f, TRACKED_IDS); /* so that the mortals' block comes first */
  neap_stack *stack = new_stack(f, LARGE, 0, 0);
  for (size_t id = 0; id < 3; id++) {
    collect(f, NEAP_EDEN);
    assert_ptr_equal(grow_to(f, stack, 2 * (size_t)(stack->end - stack->base)), stack);
    stack->top = stack->end - 1;
    push_mortal(f, &stack->top, id);
    neap_stack_suspend(f->mutator, stack);
    collect_both(f);
    neap_stack_resume(f->mutator, stack);
    assert_int_equal(deaths_among(f, 0, 3), 0);
  }
}

static void the_stack_that_takes_over_is_a_root_if_the_outgrown_one_was(void **state) {
  fixture *f = *state;
  for (size_t resumed = 0; resumed < 2; resumed++) {
    size_t first = resumed * SMALL;
    neap_stack *outgrown = f->roots[1] = new_stack(f, SMALL, first, SMALL);
    if (!resumed)
      neap_stack_suspend(f->mutator, outgrown);
    neap_stack *grown = grow_to(f, outgrown, 1000);
    assert_ptr_not_equal(grown, outgrown);
    assert_ptr_equal(outgrown->top, outgrown->base);
    f->roots[0] = resumed ? NULL : grown;
    collect_both(f);
    assert_holds(f, grown, first, SMALL);
    if (resumed)
      neap_stack_suspend(f->mutator, grown);
    f->roots[0] = NULL;
    collect(f, NEAP_FULL);
    assert_int_equal(f->deaths, first + SMALL); /* though the outgrown one is still held */
  }
}

static void a_bound_top_follows_the_stack_that_is_running(void **state) {
  fixture *f = *state;
  uint64_t *top = NULL;
  neap_stack *waiting = new_stack(f, SMALL, 0, SMALL);
  neap_stack_suspend(f->mutator, waiting);
  neap_stack_bind_top(f->mutator, f->roots[1] = waiting, &top);
  neap_stack *running = new_stack(f, SMALL, SMALL, 1);
  neap_stack_bind_top(f->mutator, running, &top);
  push_mortal(f, &top, SMALL + 1);

  running = grow_to(f, running, 1000);
  assert_ptr_equal(top, running->base + 2);
  waiting = f->roots[1] = grow_to(f, waiting, 1000);
  assert_ptr_equal(top, running->base + 2);
  neap_stack_switch(f->mutator, f->roots[0] = running, waiting);
  assert_ptr_equal(top, waiting->base + SMALL);
  collect_both(f);
  neap_stack_suspend(f->mutator, waiting);
  assert_holds(f, waiting, 0, SMALL);
  assert_holds(f, running, SMALL, 2);
}

static void growth_in_a_cycle_loses_nothing(void **state) {
  fixture *f = *state;
  size_t first = 0;
  for (size_t round = 0; round < 4 * MOMENTS; round++, first += SMALL + 1) {
    bool resumed = round % 2;
    size_t room = round / 2 % 2 ? LARGE : SMALL;
    neap_stack *stack = new_stack(f, room, first, SMALL);
    if (!resumed)
      neap_stack_suspend(f->mutator, stack);
    stepped_cycle cycle;
    step_to(&cycle, f, (moment)(round / 4));
    stack = grow_to(f, stack, 2 * room + 100);
    if (!resumed)
      neap_stack_resume(f->mutator, stack);
    push_mortal(f, &stack->top, first + SMALL);
    neap_stack_suspend(f->mutator, stack);
    step_to_end(&cycle);
    collect_both(f);
    assert_holds(f, stack, first, SMALL + 1);
  }
}

static void deep_recursion_grows_it_again_and_again(void **state) {
  fixture *f = *state;
  enum { DEPTH = 100000 };
  neap_stack *stack = new_stack(f, 0, 0, 0);
  for (size_t id = 0; id < DEPTH; id++) {
    if (stack->top == stack->end) {
      request_collection(f, id % 3 ? NEAP_EDEN : NEAP_FULL);
      stack = grow_to(f, stack, id + id / 2 + 1);
    }
    push_mortal(f, &stack->top, id);
  }
  collect_both(f);
  assert_holds(f, stack, 0, DEPTH);
}

static void nothing_else_need_hold_a_suspended_stack_while_it_grows(void **state) {
  fixture *f = *state;
  neap_stack *stack = new_stack(f, SMALL, 0, SMALL);
  neap_stack_suspend(f->mutator, stack);
  for (size_t words = 100; words < 2000; words += words / 4) {
    f->roots[0] = NULL;
    stack = grow_to(f, stack, words);
  }
  assert_holds(f, stack, 0, SMALL);
}

static void a_refusal_leaves_the_stack_unchanged(void **state) {
  fixture *f = *state;
  static const size_t too_many[] = {SIZE_MAX, SIZE_MAX / 8, SIZE_MAX / 16, 4 * MIB};
  neap_stack *stack = new_stack(f, SMALL, 0, SMALL);
  f->roots[0] = NULL;
  for (size_t i = 0; i < LENGTH(too_many); i++)
    assert_null(neap_stack_grow(f->mutator, stack, too_many[i]));
  collect_both(f);
  assert_ptr_equal(stack->end, stack->base + SMALL);
  assert_holds(f, stack, 0, SMALL);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_stack_that_has_the_room_is_left_as_it_is, ""),
      WITH(a_large_stack_grows_into_the_blocks_beside_it, "concurrent=off"),
      WITH(a_large_stack_grows_into_the_blocks_beside_it, "concurrent=off,verify=on"),
      EVERY_MODE(the_stack_that_takes_over_is_a_root_if_the_outgrown_one_was),
      EVERY_MODE(a_bound_top_follows_the_stack_that_is_running),
      PLAIN_AND_VERIFIED(growth_in_a_cycle_loses_nothing),
      EVERY_MODE(deep_recursion_grows_it_again_and_again),
      BOTH_WAYS(nothing_else_need_hold_a_suspended_stack_while_it_grows,
                "collect-every=1,verify=on"),
      BOTH_WAYS(a_refusal_leaves_the_stack_unchanged, "heap-limit=16M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
