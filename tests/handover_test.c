/* Roots that are taken after the pause, or not at all, are still those of the snapshot. */
#include "runtime/heap/heap.h"
#include "tests/support/held_cycle.h"
#include "tests/support/sleepers.h"

#include <string.h>

/* The pause has read the callback's roots, so only the thread's own copy can save the mortal. */
static void hide_after_pause(fixture *f, neap_collection collection) {
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, stack);
  uint64_t word = (uintptr_t)new_mortal(f, 0);
  *stack->top++ = word;
  held_cycle cycle;
  cycle_hold(&cycle, f, collection);
  f->roots[1] = (void *)(uintptr_t) * --stack->top;
  cycle_finish(&cycle);
  assert_int_equal(f->deaths, 0);
}

static void a_thread_that_wakes_first_copies_its_own_roots(void **state) {
  hide_after_pause(*state, NEAP_EDEN);
  hide_after_pause(*state, NEAP_FULL);
}

static void sleepers_keep_their_objects_through_any_cycles(void **state) {
  fixture *f = *state;
  sleepers *all = sleepers_start(f, 300);
  for (size_t round = 0; round < 3; round++) {
    churn_through(f, 3);
    collect_both(f);
  }
  collect(f, NEAP_REDUCE);
  assert_int_equal(f->deaths, 0);
  sleepers_wake(all);
}

static void hand_results_to_sleepers(fixture *f, size_t count) {
  sleepers *all = sleepers_start(f, count);
  collect_both(f);
  for (size_t id = 0; id < count; id++) {
    node **slot = sleeper_slot(all, id);
    assert_non_null(neap_handle_new(f->mutator, *slot));
    *slot = new_mortal(f, id);
  }
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  sleepers_wake(all);
}

static void results_may_be_left_in_a_few_stacks_unasked(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 100; i++) /* whatever else the threads have */
    neap_alloc_array(f->mutator,
                     register_type(f, &(neap_type_info){.name = "a", .element_size = 1}), 1);
  hand_results_to_sleepers(f, 2);
}

static void results_may_be_left_in_dozens_of_stacks_unasked(void **state) {
  hand_results_to_sleepers(*state, 30);
}

static void results_may_be_left_in_any_stacks_with_the_option(void **state) {
  hand_results_to_sleepers(*state, 100);
}

static void take_from_sleeper_after_pause(fixture *f, size_t count) {
  sleepers *all = sleepers_start(f, count);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[0] = *sleeper_slot(all, 0);
  *sleeper_slot(all, 0) = NULL;
  cycle_finish(&cycle);
  assert_int_equal(f->deaths, 0);
  *sleeper_slot(all, 0) = f->roots[0];
  sleepers_wake(all);
}

static void references_may_be_taken_from_small_stacks_unasked(void **state) {
  take_from_sleeper_after_pause(*state, 1);
}

static void references_may_be_taken_from_any_stacks_with_the_option(void **state) {
  take_from_sleeper_after_pause(*state, 100);
}

static bool shares_stacks(neap_heap *heap) {
  assert_non_null(heap);
  bool shares = heap->options.shared_stacks;
  neap_heap_destroy(heap);
  return shares;
}

/* Release 1.0's header calls neap_heap_create_sized. */
static void earlier_binaries_have_the_option_on(void **state) {
  (void)state;
  assert_false(shares_stacks(neap_heap_create(NULL, NULL)));
  assert_true(shares_stacks(neap_heap_create_sized(NULL, sizeof(neap_config), NULL)));
  neap_config config = {.options = "shared-stacks=off"};
  assert_false(shares_stacks(neap_heap_create_sized(&config, sizeof config, NULL)));
}

static void statistics_count_all_that_blocked_threads_have_allocated(void **state) {
  fixture *f = *state;
  uint64_t before = stats_of(f).allocated_bytes;
  sleepers *all = sleepers_start(f, 20);
  neap_defer_begin(f->mutator);
  neap_collect(f->mutator, NEAP_FULL);
  UNTIL(NP_GET(f->heap->world.wanted)) np_yield();
  UNTIL(stats_of(f).allocated_bytes - before == 20 * sizeof(node)) np_yield();
  neap_defer_end(f->mutator);
  collect_both(f);
  sleepers_wake(all);
  assert_int_equal(stats_of(f).allocated_bytes - before, 20 * sizeof(node));
}

static void *count_call(void *calls) {
  ++*(size_t *)calls;
  return NULL;
}

static void blocking_takes_no_lock(void **state) {
  fixture *f = *state;
  size_t calls = 0;
  new_node(f, 0);
  np_lock_world(&f->heap->world);
  neap_blocking(f->mutator, count_call, &calls);
  np_unlock_world(&f->heap->world);
  assert_int_equal(calls, 1);
}

static void count_stall_for_roots(const neap_event *event, void *count) {
  *(_Atomic size_t *)count += event->kind == NEAP_EVENT_STALL && !strcmp(event->detail, "roots");
}

static void poll_through_a_collection(fixture *f) {
  uint64_t ended = collections(f);
  request_collection(f, NEAP_EDEN);
  UNTIL(collections(f) > ended) neap_safepoint(f->mutator);
}

static void copying_large_roots_is_reported_as_a_stall(void **state) {
  fixture *f = *state;
  static _Atomic size_t stalls;
  neap_stack *stack = neap_stack_new(f->mutator, MIB / 8);
  neap_stack_resume(f->mutator, stack);
  collect(f, NEAP_FULL);
  assert_true(neap_subscribe(f->heap, count_stall_for_roots, &stalls));
  poll_through_a_collection(f);
  assert_int_equal(stalls, 0);
  stack->top = stack->end;
  poll_through_a_collection(f);
  assert_int_equal(stalls, 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_thread_that_wakes_first_copies_its_own_roots, "reducer=off"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, ""),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "continuous=on"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "concurrent=off"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "mark-stack-limit=1"),
      SCANNED(results_may_be_left_in_a_few_stacks_unasked, ""),
      SCANNED(results_may_be_left_in_dozens_of_stacks_unasked, ""),
      SCANNED(results_may_be_left_in_any_stacks_with_the_option, "shared-stacks=on"),
      SCANNED(references_may_be_taken_from_small_stacks_unasked, "reducer=off"),
      SCANNED(references_may_be_taken_from_any_stacks_with_the_option,
              "reducer=off,shared-stacks=on"),
      cmocka_unit_test(earlier_binaries_have_the_option_on),
      SCANNED(statistics_count_all_that_blocked_threads_have_allocated, ""),
      WITH(blocking_takes_no_lock, "reducer=off"),
      WITH(copying_large_roots_is_reported_as_a_stall, "reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
