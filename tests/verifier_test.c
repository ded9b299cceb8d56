/* verify=on names a missed barrier, and raises no false alarm. */
#include "runtime/os/sanitizer.h"
#include "tests/support/child.h"
#include "tests/support/held_cycle.h"

#include <stdio.h>

/* An old object, made before the fork so that the parent knows its address. */
static void *make_old(fixture *f, void *object) {
  f->roots[0] = object;
  collect(f, NEAP_FULL);
  return object;
}

static void assert_blames(const char *text, const char *type, const void *parent, size_t offset) {
  char part[40];
  assert_contains(text, type);
  snprintf(part, sizeof part, "%p", parent);
  assert_contains(text, part);
  snprintf(part, sizeof part, "offset %zu", offset);
  assert_contains(text, part);
}

typedef struct {
  fixture *f;
  void **slot;
  neap_collection collection;
} blunder;

static void store_plainly(void *data) {
  const blunder *job = data;
  *job->slot = new_node(job->f, 1);
  collect(job->f, job->collection);
}

static void a_plain_store_into_an_old_object_is_named(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  const char *text = assert_child_aborts(store_plainly, &(blunder){f, &parent->other, NEAP_EDEN});
  assert_blames(text, "node", parent, offsetof(node, other));
  assert_contains(text, "rule 1");
}

static void so_is_one_deep_in_a_large_array(void **state) {
  fixture *f = *state;
  void **parent = make_old(f, new_vector(f, 50000));
  const char *text = assert_child_aborts(store_plainly, &(blunder){f, &parent[43210], NEAP_EDEN});
  assert_blames(text, "vector", parent, 43210 * sizeof *parent);
}

static void move_plainly_during_marking(void *data) {
  fixture *f = data;
  node *from = f->roots[0];
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  node *to = f->roots[1] = new_node(f, 2);
  to->next = from->other;
  from->other = NULL;
  cycle_finish(&cycle);
}

static void a_plain_overwrite_during_marking_is_caught(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  store_mortal(f, &parent->other, 1);
  assert_contains(assert_child_aborts(move_plainly_during_marking, f), "\"mortal\"");
}

static void initialising_a_new_object_plainly_is_allowed(void **state) {
  fixture *f = *state;
  for (size_t round = 1; round <= 50; round++) {
    grow(f, 0, 100);
    churn(f, 100 * sizeof(node));
    collect(f, round % 5 ? NEAP_EDEN : NEAP_FULL);
    assert_true(list_is_intact(f->roots[0], round * 100));
  }
}

/* Such a word points into the next cell, which is free now and is allocated later. */
static void a_pointer_past_the_end_is_no_alarm(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  for (size_t round = 0; round < 20; round++) {
    node *last = f->roots[1] = new_node(f, 1);
    neap_store(f->mutator, &parent->other, last + 1);
    collect(f, round % 2 ? NEAP_EDEN : NEAP_FULL);
    assert_int_equal(list_grow(f->mutator, f->node_type, &f->roots[2], 1), 1);
    churn(f, 10 * sizeof(node));
    collect_both(f);
  }
  assert_true(list_is_intact(f->roots[2], 20));
}

static void integers_that_become_addresses_are_no_alarm(void **state) {
  fixture *f = *state;
  enum { SLOTS = 5000 };
  uint64_t *numbers = make_old(f, new_vector(f, SLOTS));
  for (size_t i = 0; i < SLOTS; i++)
    neap_store_word(f->mutator, &numbers[i], i % 2 ? i : (uintptr_t)numbers + i * 1001);
  for (size_t round = 0; round < 6; round++) {
    collect(f, round % 3 ? NEAP_EDEN : NEAP_FULL);
    grow(f, 1, 1000);
    churn(f, 2 * MIB);
  }
  assert_true(list_is_intact(f->roots[1], 6000));
}

static void touch_the_dead(void *data) {
  fixture *f = data;
  grow(f, 0, 1);
  const node *dead = new_node(f, 1);
  collect(f, NEAP_FULL);
  assert_false(node_is(dead, 1));
  assert_false(all_bytes_are(dead, sizeof *dead, 0));
}

static void dead_cells_are_scribbled_over_or_poisoned(void **state) {
  if (np_asan_present())
    assert_contains(assert_child_fails(touch_the_dead, *state), "use-after-poison");
  else
    touch_the_dead(*state);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(a_plain_store_into_an_old_object_is_named, "verify=on"),
      BOTH_WAYS(so_is_one_deep_in_a_large_array, "verify=on"),
      WITH(a_plain_overwrite_during_marking_is_caught, "verify=on"),
      BOTH_WAYS(initialising_a_new_object_plainly_is_allowed, "verify=on"),
      BOTH_WAYS(a_pointer_past_the_end_is_no_alarm, "verify=on"),
      BOTH_WAYS(integers_that_become_addresses_are_no_alarm, "verify=on"),
      BOTH_WAYS(dead_cells_are_scribbled_over_or_poisoned, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
