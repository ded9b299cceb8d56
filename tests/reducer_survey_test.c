/* What a survey finds on a real heap, after each way of making garbage and after none. */
#include "collector/collector.h"
#include "collector/schedule.h"
#include "tests/support/held_cycle.h"

static void *survey_blocked(void *context) {
  neap_heap *heap = context;
  np_take_turn(heap);
  np_change_set changes = np_changes_survey(heap, &heap->collector->changes);
  np_end_turn(heap);
  return (void *)(uintptr_t)changes;
}

static np_change_set survey(const fixture *f) {
  return (np_change_set)(uintptr_t)neap_blocking(f->mutator, survey_blocked, f->heap);
}

static void settle(fixture *f) {
  collect(f, NEAP_REDUCE);
  assert_int_equal(survey(f), 0);
}

static void allocation_is_seen_before_a_block_is_full(void **state) {
  fixture *f = *state;
  settle(f);
  new_node(f, 0);
  assert_int_equal(survey(f), np_change(NP_CHANGE_ALLOCATION));
  collect(f, NEAP_EDEN);
  assert_int_equal(survey(f), np_change(NP_CHANGE_ALLOCATION));
  settle(f);
}

static void a_store_is_remembered_after_its_card_is_cleaned(void **state) {
  fixture *f = *state;
  grow(f, 0, 2);
  settle(f);
  neap_store(f->mutator, &((node *)f->roots[0])->next, NULL);
  collect_both(f);
  assert_int_equal(survey(f), np_change(NP_CHANGE_STORE));
  settle(f);
}

static void stores_that_cannot_be_seen_are_assumed(void **state) {
  fixture *f = *state;
  collect(f, NEAP_REDUCE);
  assert_int_equal(survey(f), np_change(NP_CHANGE_STORE));
}

static void handles_and_finalizers_are_seen(void **state) {
  fixture *f = *state;
  neap_handle *handle = neap_handle_new(f->mutator, new_node(f, 0));
  assert_true(neap_finalizer_add(f->mutator, new_node(f, 1)));
  settle(f);
  neap_handle_set(f->mutator, handle, NULL);
  assert_int_equal(survey(f), np_change(NP_CHANGE_HANDLE));
  settle(f);
  neap_handle_free(f->mutator, handle);
  assert_int_equal(survey(f), np_change(NP_CHANGE_HANDLE));
  settle(f);
  assert_non_null(neap_finalizer_next(f->mutator));
  assert_int_equal(survey(f), np_change(NP_CHANGE_HANDLE));
}

static void a_root_that_goes_is_seen_and_one_that_moves_is_not(void **state) {
  fixture *f = *state;
  grow(f, 0, 1);
  grow(f, 1, 1);
  settle(f);
  f->roots[2] = f->roots[0];
  f->roots[0] = NULL;
  assert_int_equal(survey(f), 0);
  f->roots[2] = NULL;
  assert_int_equal(survey(f), np_change(NP_CHANGE_PRECISE_ROOT));
}

/* Its words were no roots at the baseline, and are dropped with no barrier. */
static void resuming_a_stack_is_seen(void **state) {
  fixture *f = *state;
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
  settle(f);
  neap_stack_resume(f->mutator, stack);
  assert_true(survey(f) & np_change(NP_CHANGE_STORE));
  neap_stack_suspend(f->mutator, stack);
}

static void a_weak_read_that_saves_a_dead_object_is_seen(void **state) {
  fixture *f = *state;
  neap_weak *weak = f->roots[0] = neap_weak_new(f->mutator, new_mortal(f, 0));
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_REDUCE);
  assert_non_null(neap_weak_get(f->mutator, weak));
  cycle_finish(&cycle);
  assert_alive(f, 0);
  assert_int_equal(survey(f), np_change(NP_CHANGE_WEAK_READ));
}

/* The locals point into an array, so no stale copy of its own address can stand in for one. */
static void a_local_that_goes_is_seen_among_any_number(void **state) {
  fixture *f = *state;
  enum { LOCALS = 2 * NP_STACK_WORD_SLOTS, APART = 64 };
  char *volatile locals[LOCALS] = {0};
  f->roots[0] = new_bytes(f, (size_t)(LOCALS + 1) * APART);
  for (size_t count = 8; count <= LOCALS; count *= 2)
    for (size_t victim = 1; victim < count; victim += count / 2) {
      for (size_t i = 0; i < count; i++)
        locals[i] = (char *)f->roots[0] + (i + 1) * APART + 1;
      collect(f, NEAP_REDUCE);
      locals[victim] = NULL;
      assert_true(survey(f) & np_change(NP_CHANGE_NATIVE_STACK));
    }
  assert_non_null(locals[0]);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(allocation_is_seen_before_a_block_is_full, "reducer=off"),
      BOTH_WAYS(a_store_is_remembered_after_its_card_is_cleaned, "reducer=off"),
      WITH(a_store_is_remembered_after_its_card_is_cleaned, "reducer=off,verify=on"),
      WITH(stores_that_cannot_be_seen_are_assumed, "reducer=off,generational=off"),
      CONFIGURED(stores_that_cannot_be_seen_are_assumed, "no barriers", .options = "reducer=off",
                 .precise_stacks = true, .no_barriers = true),
      BOTH_WAYS(handles_and_finalizers_are_seen, "reducer=off"),
      BOTH_WAYS(a_root_that_goes_is_seen_and_one_that_moves_is_not, "reducer=off"),
      WITH(resuming_a_stack_is_seen, "reducer=off"),
      WITH(a_weak_read_that_saves_a_dead_object_is_seen, "reducer=off"),
      SCANNED(a_local_that_goes_is_seen_among_any_number, "reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
