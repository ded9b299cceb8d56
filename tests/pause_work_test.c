/* The work inside a pause does not grow with the heap, the stacks or the threads that are asleep.
 * Pauses count the words and entries that they touch, so none of this depends on a clock. */
#include "collector/collector.h"
#include "collector/handover.h"
#include "tests/support/held_cycle.h"
#include "tests/support/sleepers.h"

/* Small stacks are read in the pause, up to this much. */
enum { MOST_WORK = NP_STACKS_IN_PAUSE / 8 + 64 };

/* Runs one collection of each kind. */
static uint64_t most_work(fixture *f) {
  collect_both(f);
  return NP_GET(f->heap->world.most_pause_work);
}

static void forget_work(fixture *f) {
  NP_SET(f->heap->world.most_pause_work, 0);
}

static uint64_t roots_read_by(fixture *f, neap_collection collection) {
  collect(f, collection);
  return NP_GET(f->heap->collector->queues[collection == NEAP_EDEN ? NP_EDEN : NP_FULL].root_bytes);
}

static void sleeping_threads_add_nothing(void **state) {
  fixture *f = *state;
  uint64_t work[2];
  for (size_t round = 0, count = 40; round < 2; round++, count *= 10) {
    f->deaths = 0;
    sleepers *all = sleepers_start(f, count);
    collect(f, NEAP_FULL);
    forget_work(f);
    work[round] = most_work(f);
    assert_int_equal(f->deaths, 0);
    sleepers_wake(all);
    collect(f, NEAP_FULL);
  }
  assert_at_most(work[1], work[0]);
  assert_at_most(NP_GET(f->heap->world.most_pause_work), MOST_WORK);
}

static void shared_stacks_are_all_read_in_the_pause(void **state) {
  fixture *f = *state;
  sleepers *all = sleepers_start(f, 40);
  assert_at_least(most_work(f), 40 * SLEEPER_BYTES / 8);
  sleepers_wake(all);
}

static void an_eden_reads_nothing_of_a_thread_that_has_not_run(void **state) {
  fixture *f = *state;
  enum { COUNT = 100 };
  sleepers *all = sleepers_start(f, COUNT);
  assert_at_least(roots_read_by(f, NEAP_EDEN), COUNT * SLEEPER_BYTES);
  assert_at_most(roots_read_by(f, NEAP_EDEN), 4 * SLEEPER_BYTES);
  assert_at_least(roots_read_by(f, NEAP_FULL), COUNT * SLEEPER_BYTES);
  assert_at_most(roots_read_by(f, NEAP_EDEN), 4 * SLEEPER_BYTES);
  assert_int_equal(f->deaths, 0);
  sleepers_wake(all);
}

__attribute__((noinline)) static uint64_t most_work_below(fixture *f, size_t depth) {
  node *volatile mine = new_mortal(f, depth);
  uint64_t work = depth > 0 ? most_work_below(f, depth - 1) : most_work(f);
  assert_true(node_is(mine, depth));
  return work;
}

static void a_deep_stack_adds_nothing(void **state) {
  fixture *f = *state;
  assert_at_most(most_work_below(f, 3000), MOST_WORK);
  assert_at_most(most_work_below(f, 30000), MOST_WORK);
}

static neap_stack *resume_full_stack(fixture *f, size_t words) {
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, words);
  neap_stack_resume(f->mutator, stack);
  for (size_t id = 0; id < words; id++) {
    uint64_t word = (uintptr_t)new_mortal(f, id);
    *stack->top++ = word;
  }
  return stack;
}

static void a_long_value_stack_adds_nothing(void **state) {
  fixture *f = *state;
  neap_stack *stack = resume_full_stack(f, 500000);
  assert_at_most(most_work(f), MOST_WORK);
  neap_stack_suspend(f->mutator, stack);
  assert_at_most(most_work(f), MOST_WORK);
  assert_int_equal(f->deaths, 0);
}

/* Leaves one entry to the pause that ends marking, as a barrier's log can. */
static void mark_last(fixture *f, void *object) {
  void **holder = f->roots[1] = new_vector(f, 1);
  neap_weak *weak = f->roots[2] = neap_weak_new(f->mutator, object);
  f->roots[0] = NULL;
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  neap_store(f->mutator, holder, neap_weak_get(f->mutator, weak));
  uint64_t ended = stats_of(f).full_collections;
  cycle.door.shut = false;
  UNTIL(neap_run_bound(f->mutator) == 0) {
    np_yield(); /* until the collector has found no more work */
  }
  UNTIL(stats_of(f).full_collections > ended) neap_safepoint(f->mutator);
  cycle_finish(&cycle);
  assert_in_range(NP_GET(f->heap->world.most_pause_work), 1, MOST_WORK);
  assert_int_equal(f->deaths, 0);
}

static void a_stack_that_is_found_last_is_marked_in_pieces(void **state) {
  fixture *f = *state;
  neap_stack *stack = resume_full_stack(f, 100000);
  neap_stack_suspend(f->mutator, stack);
  collect(f, NEAP_FULL);
  mark_last(f, stack);
}

static void a_key_that_is_found_last_wakes_its_waiters_in_pieces(void **state) {
  fixture *f = *state;
  enum { COUNT = 100000 };
  node *key = f->roots[0] = new_node(f, 0);
  void **entries = f->roots[3] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++)
    neap_store(f->mutator, &entries[id], neap_ephemeron_new(f->mutator, key, new_mortal(f, id)));
  collect(f, NEAP_FULL);
  mark_last(f, key);
}

static void data_handles_and_types_add_nothing(void **state) {
  fixture *f = *state;
  grow(f, 0, 1000000);
  for (size_t id = 0; id < 50000; id++) {
    node *object = new_mortal(f, id);
    assert_true(neap_handle_new(f->mutator, object) && neap_finalizer_add(f->mutator, object));
  }
  for (size_t i = 0; i < 5000; i++)
    neap_alloc(f->mutator, register_type(f, &(neap_type_info){.name = "rare", .size = 16}));
  assert_at_most(most_work(f), MOST_WORK);
  assert_int_equal(f->deaths, 0);
}

static void visit_pushed(neap_visitor *visitor, void *data) {
  const neap_stack *stack = data;
  neap_visit(visitor, stack->base, (size_t)(stack->top - stack->base));
}

/* Fills the stack with integers, making garbage all the way. Returns the collections that the
 * second half took. Each reads all the roots, so the time is linear only if that is a constant. */
static uint64_t collections_to_fill(fixture *f, neap_stack *stack, size_t words) {
  uint64_t halfway = 0;
  for (stack->top = stack->base; stack->top < stack->base + words; churn(f, 2 * KIB)) {
    if (stack->top == stack->base + words / 2)
      halfway = collections(f);
    for (size_t i = 0; i < 64; i++)
      *stack->top++ = i;
  }
  return collections(f) - halfway;
}

#define SHALLOW (2 * MIB)
#define DEEP (10 * SHALLOW)

static void a_root_callback_is_paced(void **state) {
  fixture *f = *state;
  static uint64_t words[DEEP];
  neap_stack stack = {.base = words, .top = words};
  assert_true(neap_roots_add(f->mutator, visit_pushed, &stack));
  uint64_t shallow = collections_to_fill(f, &stack, SHALLOW);
  assert_in_range(collections_to_fill(f, &stack, DEEP), 1, 3 * shallow);
  neap_roots_remove(f->mutator, visit_pushed, &stack);
}

static uint64_t collections_to_fill_new(fixture *f, size_t words) {
  neap_stack *stack = neap_stack_new(f->mutator, words);
  neap_stack_resume(f->mutator, stack);
  uint64_t count = collections_to_fill(f, stack, words);
  neap_stack_suspend(f->mutator, stack);
  return count;
}

static void a_value_stack_is_paced(void **state) {
  uint64_t shallow = collections_to_fill_new(*state, SHALLOW);
  assert_in_range(collections_to_fill_new(*state, DEEP), 1, 3 * shallow);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      SCANNED(sleeping_threads_add_nothing, ""),
      SCANNED(shared_stacks_are_all_read_in_the_pause, "Shared-Stacks = yes"),
      SCANNED(an_eden_reads_nothing_of_a_thread_that_has_not_run, "reducer=off"),
      SCANNED(a_deep_stack_adds_nothing, ""),
      WITH(a_long_value_stack_adds_nothing, ""),
      SCANNED(a_long_value_stack_adds_nothing, ""),
      WITH(a_stack_that_is_found_last_is_marked_in_pieces, "reducer=off"),
      WITH(a_key_that_is_found_last_wakes_its_waiters_in_pieces, "reducer=off"),
      SCANNED(data_handles_and_types_add_nothing, ""),
      WITH(a_root_callback_is_paced, "concurrent=off"),
      WITH(a_value_stack_is_paced, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
