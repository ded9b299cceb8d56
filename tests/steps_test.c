/* neap_step: a full collection in pieces, with the program running between them. */
#include "runtime/heap/heap.h"
#include "tests/support/child.h"
#include "tests/support/waiting.h"

enum { LONG_LIST = 60000 }; /* many slices of marking */

/* Returns how many steps that took. */
static size_t step_until_it_ends(fixture *f) {
  size_t steps = 1;
  UNTIL(neap_step(f->mutator, 0)) {
    steps++;
  }
  return steps;
}

static void make_old_garbage(fixture *f, uint64_t id) {
  f->roots[1] = new_mortal(f, id);
  collect(f, NEAP_FULL);
  f->roots[1] = NULL;
}

static void each_series_of_steps_is_a_full_collection(void **state) {
  fixture *f = *state;
  grow(f, 0, LONG_LIST);
  neap_set_automatic(f->heap, false);
  for (size_t id = 0; id < 3; id++) {
    make_old_garbage(f, id);
    uint64_t before = stats_of(f).full_collections;
    if (id == 1)
      assert_true(neap_step(f->mutator, UINT64_MAX));
    else
      step_until_it_ends(f);
    assert_int_equal(stats_of(f).full_collections, before + 1);
    AWAIT(f->mutator, f->deaths == id + 1);
  }
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void a_step_inside_a_deferral_only_requests(void **state) {
  fixture *f = *state;
  new_mortal(f, 0);
  neap_defer_begin(f->mutator);
  bool ended = neap_step(f->mutator, UINT64_MAX);
  neap_defer_end(f->mutator);
  assert_false(ended);
  AWAIT(f->mutator, f->deaths == 1);
  step_until_it_ends(f);
  assert_int_equal(stats_of(f).full_collections, 1);
}

/* ---- With concurrent=off, where nothing happens between the steps ---- */

/* Mortal 0 is old garbage, and the list at roots[0] is partly marked. */
static void stop_half_way(fixture *f) {
  grow(f, 0, LONG_LIST);
  make_old_garbage(f, 0);
  for (size_t steps = 0; steps < 8; steps++)
    assert_false(neap_step(f->mutator, 0));
  assert_true(np_heap_phase(f->heap, NP_FULL) == NP_PHASE_MARK);
}

static void without_threads_marking_takes_many_steps(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  assert_at_least(step_until_it_ends(f), 8);
  assert_dead(f, 0);
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void what_is_moved_or_made_between_steps_survives(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  node *head = f->roots[0];
  node *far = head;
  while (far->id > LONG_LIST / 4)
    far = far->next;
  neap_store(f->mutator, &head->other, far->next); /* from an unmarked node to a marked one */
  neap_store(f->mutator, &far->next, NULL);
  size_t made = 0;
  UNTIL(neap_step(f->mutator, 0)) {
    grow(f, 2, 1);
    made++;
  }
  collect_both(f);
  assert_true(list_is_intact(head->other, LONG_LIST / 4));
  assert_true(list_is_intact(f->roots[2], made));
}

static void a_request_finishes_the_collection_that_steps_began(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  new_mortal(f, 1);
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 2);
  assert_true(neap_step(f->mutator, 0));
  assert_false(neap_step(f->mutator, 0));
}

static void so_does_a_program_that_stops_stepping_and_allocates(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  churn(f, 40 * MIB);
  assert_dead(f, 0);
  assert_at_most(stats_of(f).committed_bytes, 32 * MIB);
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void so_does_the_limit_when_nothing_is_automatic(void **state) {
  fixture *f = *state;
  neap_set_automatic(f->heap, false);
  so_does_a_program_that_stops_stepping_and_allocates(state);
}

static void count_entry(const neap_census_entry *entry, void *objects) {
  *(uint64_t *)objects += entry->count;
}

static void a_census_may_come_between_steps(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  uint64_t objects = 0;
  assert_true(neap_census(f->mutator, count_entry, &objects, NULL));
  assert_int_equal(objects, LONG_LIST);
}

static void the_heap_may_be_destroyed_between_steps(void **state) {
  fixture *f = *state;
  stop_half_way(f);
  f->roots[1] = new_mortal(f, 1);
  fixture_end_heap(f);
  assert_int_equal(deaths_among(f, 0, 2), 2);
}

static void finish_stepping(void *data) {
  fixture *f = data;
  step_until_it_ends(f);
  assert_dead(f, 0);
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void both_sides_of_a_fork_go_on_stepping(void **state) {
  stop_half_way(*state);
  assert_child_succeeds(finish_stepping, *state);
  finish_stepping(*state);
}

enum { STEPPERS = 3, COLLECTIONS_EACH = 5, NODES_EACH = 2000 };

static bool allocate_and_step(worker *self) {
  void **root = &self->f->roots[self->index];
  for (size_t i = 0; i < COLLECTIONS_EACH; i++) {
    list_grow(self->mutator, self->f->node_type, root, NODES_EACH);
    UNTIL(neap_step(self->mutator, 0)) {
      make_garbage(self->mutator, self->f->node_type, 1);
    }
  }
  return list_is_intact(*root, COLLECTIONS_EACH * NODES_EACH);
}

static void several_threads_may_step_at_once(void **state) {
  fixture *f = *state;
  worker steppers[STEPPERS];
  workers_start(f, steppers, STEPPERS, allocate_and_step, NULL);
  workers_join(steppers, STEPPERS);
  assert_at_least(stats_of(f).full_collections, COLLECTIONS_EACH);
}

#define WITHOUT_THREADS(test) WITH(test, "concurrent=off"), WITH(test, "concurrent=off,verify=on")

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(each_series_of_steps_is_a_full_collection),
      CONFIGURED(each_series_of_steps_is_a_full_collection, "no_barriers", .no_barriers = true,
                 .precise_stacks = true),
      CONFIGURED(each_series_of_steps_is_a_full_collection, "no_barriers concurrent=off",
                 .options = "concurrent=off", .no_barriers = true, .precise_stacks = true),
      BOTH_WAYS(a_step_inside_a_deferral_only_requests, "reducer=off"),
      WITHOUT_THREADS(without_threads_marking_takes_many_steps),
      WITHOUT_THREADS(what_is_moved_or_made_between_steps_survives),
      WITHOUT_THREADS(a_request_finishes_the_collection_that_steps_began),
      WITH(so_does_a_program_that_stops_stepping_and_allocates, "concurrent=off"),
      WITH(so_does_the_limit_when_nothing_is_automatic, "concurrent=off,heap-limit=16M"),
      WITHOUT_THREADS(a_census_may_come_between_steps),
      WITHOUT_THREADS(the_heap_may_be_destroyed_between_steps),
      WITHOUT_THREADS(both_sides_of_a_fork_go_on_stepping),
      BOTH_WAYS(several_threads_may_step_at_once, ""),
      BOTH_WAYS(several_threads_may_step_at_once, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
