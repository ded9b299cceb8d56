/* Handles, root callbacks, and the C stack. */
#include "tests/support/held_cycle.h"

static void handles_keep_objects_until_freed(void **state) {
  fixture *f = *state;
  enum { COUNT = 10000 };
  static neap_handle *handles[COUNT];
  for (size_t id = 0; id < COUNT; id++)
    handles[id] = neap_handle_new(f->mutator, new_mortal(f, id));
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  for (size_t id = 0; id < COUNT; id += 2)
    neap_handle_free(f->mutator, handles[id]);
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < COUNT; id++)
    assert_int_equal(f->deaths_of[id], id % 2 == 0);
  /* These take the places of old handles, where an eden collection must still find them. */
  for (size_t id = 0; id < COUNT; id += 2)
    handles[id] = neap_handle_new(f->mutator, new_mortal(f, COUNT + id));
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, COUNT / 2);
  for (size_t id = 0; id < COUNT; id++)
    assert_true(node_is(neap_handle_get(handles[id]), id % 2 ? id : COUNT + id));
}

static void a_handle_holds_any_word(void **state) {
  fixture *f = *state;
  void *words[] = {NULL, (void *)42, (void *)UINTPTR_MAX, f};
  for (size_t i = 0; i < LENGTH(words); i++) {
    neap_handle *handle = neap_handle_new(f->mutator, words[i]);
    assert_non_null(handle);
    collect_both(f);
    assert_ptr_equal(neap_handle_get(handle), words[i]);
    neap_handle_free(f->mutator, handle);
  }
}

static void freeing_a_handle_during_marking_loses_nothing(void **state) {
  fixture *f = *state;
  neap_handle *handle = neap_handle_new(f->mutator, new_mortal(f, 0));
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[0] = neap_handle_get(handle);
  neap_handle_free(f->mutator, handle);
  cycle_finish(&cycle);
  assert_alive(f, 0);
}

static bool exchange_handle(worker *self) {
  neap_handle **handle = self->data;
  neap_handle_free(self->mutator, *handle);
  *handle = neap_handle_new(self->mutator, node_new(self->mutator, self->f->mortal_type, 1));
  return *handle != NULL;
}

static void handles_pass_between_threads_and_outlive_them(void **state) {
  fixture *f = *state;
  neap_handle *handle = neap_handle_new(f->mutator, new_mortal(f, 0));
  worker other;
  workers_start(f, &other, 1, exchange_handle, &handle);
  workers_join(&other, 1);
  collect_both(f);
  assert_dead(f, 0);
  assert_alive(f, 1);
  assert_true(node_is(neap_handle_get(handle), 1));
}

static void visit_global(neap_visitor *visitor, void *global) {
  neap_visit(visitor, NULL, 0);
  neap_visit(visitor, global, 1);
}

static void globals_are_roots_only_while_visited(void **state) {
  fixture *f = *state;
  static void *globals[3];
  assert_true(neap_roots_add(f->mutator, visit_global, &globals[0]));
  assert_true(neap_roots_add(f->mutator, visit_global, &globals[1]));
  for (size_t id = 0; id < LENGTH(globals); id++)
    globals[id] = new_mortal(f, id);
  collect_both(f);
  assert_int_equal(f->deaths, 1);
  assert_dead(f, 2);
  neap_roots_remove(f->mutator, visit_global, &globals[0]);
  neap_roots_remove(f->mutator, visit_global, &globals[2]);
  collect(f, NEAP_FULL);
  assert_dead(f, 0);
  assert_alive(f, 1);
}

typedef struct {
  uint64_t steps; /* odd between safepoints */
  size_t visits, odd_visits;
} progress;

static void check_progress(neap_visitor *visitor, void *data) {
  (void)visitor;
  progress *seen = data;
  seen->visits++;
  seen->odd_visits += seen->steps % 2;
}

static void callbacks_run_with_the_world_stopped(void **state) {
  fixture *f = *state;
  progress seen = {0};
  assert_true(neap_roots_add(f->mutator, check_progress, &seen));
  UNTIL(seen.visits >= 200) {
    seen.steps++;
    stats_of(f);
    seen.steps++;
    neap_safepoint(f->mutator);
  }
  neap_roots_remove(f->mutator, check_progress, &seen);
  assert_int_equal(seen.odd_visits, 0);
}

/* Six live values fill the callee-saved registers, and the frames above push them to the stack. */
static void hold_locals(fixture *f, size_t depth) {
  uint64_t id = depth * 6;
  node *first = new_mortal(f, id);
  node *second = new_mortal(f, id + 1);
  node *third = new_mortal(f, id + 2);
  node *fourth = new_mortal(f, id + 3);
  node *fifth = new_mortal(f, id + 4);
  const uint64_t *interior = &new_mortal(f, id + 5)->seal;
  if (depth > 0)
    hold_locals(f, depth - 1);
  else
    collect_both(f);
  assert_int_equal(deaths_among(f, id, id + 6), 0);
  neap_keep_alive(first);
  neap_keep_alive(second);
  neap_keep_alive(third);
  neap_keep_alive(fourth);
  neap_keep_alive(fifth);
  neap_keep_alive(interior);
}

static void locals_and_registers_are_roots(void **state) {
  hold_locals(*state, 200);
}

static void scanning_keeps_little_else(void **state) {
  fixture *f = *state;
  assert_true(make_garbage(f->mutator, f->mortal_type, 10000));
  collect(f, NEAP_FULL);
  assert_at_least(f->deaths, 9900);
}

static void precise_stacks_are_not_scanned(void **state) {
  fixture *f = *state;
  node *local = new_mortal(f, 0);
  collect(f, NEAP_FULL);
  assert_dead(f, 0);
  neap_keep_alive(local);
}

static void *wait_at(void *door) {
  gate_pass(door);
  return NULL;
}

static bool hold_while_blocked(worker *self) {
  node *local = node_new(self->mutator, self->f->mortal_type, self->index);
  neap_blocking(self->mutator, wait_at, self->data);
  return node_is(local, self->index);
}

static void the_stacks_of_blocked_threads_are_roots(void **state) {
  fixture *f = *state;
  gate door = {.shut = true};
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), hold_while_blocked, &door);
  AWAIT(f->mutator, door.held == LENGTH(workers));
  collect_both(f);
  size_t deaths = f->deaths;
  door.shut = false;
  workers_join(workers, LENGTH(workers));
  assert_int_equal(deaths, 0);
}

static void setting_a_handle_is_a_store(void **state) {
  fixture *f = *state;
  neap_handle *handle = neap_handle_new(f->mutator, new_mortal(f, 0));
  collect_both(f);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[0] = neap_handle_get(handle);
  neap_handle_set(f->mutator, handle, NULL);
  cycle_finish(&cycle);
  collect_both(f);
  neap_handle_set(f->mutator, handle, new_mortal(f, 1));
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 0);
  assert_true(node_is(neap_handle_get(handle), 1));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(handles_keep_objects_until_freed),
      WITH(a_handle_holds_any_word, "verify=on"),
      WITH(freeing_a_handle_during_marking_loses_nothing, ""),
      BOTH_WAYS(handles_pass_between_threads_and_outlive_them, ""),
      EVERY_MODE(globals_are_roots_only_while_visited),
      WITH(callbacks_run_with_the_world_stopped, "continuous=on"),
      SCANNED(locals_and_registers_are_roots, ""),
      SCANNED(locals_and_registers_are_roots, "concurrent=off,collect-every=7,verify=on"),
      SCANNED(scanning_keeps_little_else, ""),
      WITH(precise_stacks_are_not_scanned, ""),
      SCANNED(the_stacks_of_blocked_threads_are_roots, ""),
      SCANNED(the_stacks_of_blocked_threads_are_roots, "concurrent=off"),
      WITH(setting_a_handle_is_a_store, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
