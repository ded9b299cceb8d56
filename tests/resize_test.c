/* neap_resize and neap_capacity, case by case. resize_model_test.c mixes them at random. */
#include "tests/support/stepped_cycle.h"

#include <string.h>

enum { LARGE = 40000 }; /* slots: enough for blocks of its own */

static void *resize(fixture *f, size_t root, size_t count) {
  f->roots[root] = neap_resize(f->mutator, f->roots[root], count);
  assert_non_null(f->roots[root]);
  assert_at_least(neap_capacity(f->mutator, f->roots[root]), count);
  return f->roots[root];
}

static void **last_slot(fixture *f, void **vector) {
  return vector + neap_capacity(f->mutator, vector) - 1;
}

static void the_whole_capacity_is_usable_without_a_move(void **state) {
  fixture *f = *state;
  static const size_t counts[] = {0, 1, 3, 33, 513, 1025, 4097, 30000, 32768, LARGE + 1};
  for (size_t id = 0; id < LENGTH(counts); id++) {
    void **vector = f->roots[id] = new_vector(f, counts[id]);
    size_t capacity = neap_capacity(f->mutator, vector);
    assert_at_least(capacity, counts[id]);
    assert_int_equal(capacity, cell_size_at(f, vector) / sizeof *vector);
    collect(f, NEAP_EDEN);
    store_mortal(f, last_slot(f, vector), id);
    assert_ptr_equal(resize(f, id, capacity), vector);
    collect_both(f);
    assert_int_equal(f->deaths, 0);
  }
}

static void a_large_array_grows_into_the_blocks_beside_it(void **state) {
  fixture *f = *state;
  f->roots[1] = new_mortal(f, TRACKED_IDS); /* so that the mortals' block comes first */
  void **vector = f->roots[0] = new_vector(f, LARGE);
  for (size_t id = 0; id < 4; id++) { /* young at first, and old from then on */
    size_t capacity = neap_capacity(f->mutator, vector);
    assert_ptr_equal(resize(f, 0, id % 2 ? capacity + 1 : 2 * capacity), vector);
    assert_true(all_bytes_are(vector + capacity,
                              (neap_capacity(f->mutator, vector) - capacity) * sizeof *vector, 0));
    store_mortal(f, last_slot(f, vector), id);
    collect_both(f);
    assert_int_equal(f->deaths, 0);
    assert_int_equal(stats_of(f).live_bytes, cell_size_at(f, vector) + (id + 2) * sizeof(node));
  }
  f->roots[0] = last_slot(f, vector);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  assert_int_equal(stats.live_bytes, 0);
  assert_int_equal(stats.committed_bytes, 0);
  assert_int_equal(stats.freed_bytes, stats.allocated_bytes);
}

static void blocks_that_held_other_objects_come_zeroed(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, 300000);
  memset(new_bytes(f, MIB), 0xab, MIB);
  collect_both(f);
  char *bytes = resize(f, 0, MIB);
  assert_true(all_bytes_are(bytes, neap_capacity(f->mutator, bytes), 0));
}

static void an_array_that_moves_is_left_empty_and_keeps_nothing(void **state) {
  fixture *f = *state;
  static const size_t counts[] = {2, 3000, LARGE, 10 * LARGE};
  for (size_t id = 0; id < LENGTH(counts); id++) {
    void **old = f->roots[0] = f->roots[1] = new_vector(f, counts[id]);
    f->roots[2 + id] = new_vector(f, counts[id]); /* stands in its way */
    store_mortal(f, &old[counts[id] - 1], id);
    collect(f, NEAP_EDEN);
    void **moved = resize(f, 0, 4 * counts[id]);
    assert_ptr_not_equal(moved, old);
    assert_true(all_bytes_are(old, counts[id] * sizeof *old, 0));
    collect_both(f);
    assert_alive(f, id);
    assert_true(node_is(moved[counts[id] - 1], id));
    f->roots[0] = NULL;
    collect(f, NEAP_FULL);
    assert_dead(f, id);
  }
}

static void shrinking_drops_the_tail_and_moves_only_to_save_half(void **state) {
  fixture *f = *state;
  enum { COUNT = 1000 };
  void **vector = f->roots[0] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++)
    store_mortal(f, &vector[id], id);
  assert_ptr_equal(resize(f, 0, 900), vector);
  collect(f, NEAP_FULL);
  assert_int_equal(deaths_among(f, 900, COUNT), f->deaths);
  assert_int_equal(f->deaths, COUNT - 900);
  assert_null(((void **)resize(f, 0, COUNT))[900]);
  assert_at_most(neap_capacity(f->mutator, resize(f, 0, 10)), 20);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, COUNT - 10);
  assert_int_equal(deaths_among(f, 0, 10), 0);
  resize(f, 0, 0);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, COUNT);
}

/* The slot's object is taken into a root first, so that only the resize can tell the marker. */
static void resize_in_a_cycle(fixture *f, moment when, size_t from, size_t to, size_t id) {
  void **vector = f->roots[0] = new_vector(f, from);
  store_mortal(f, &vector[0], id);
  store_mortal(f, &vector[from - 1], id + 1);
  stepped_cycle cycle;
  step_to(&cycle, f, when);
  f->roots[1] = vector[from - 1];
  vector = resize(f, 0, to);
  store_mortal(f, last_slot(f, vector), id + 2);
  step_to_end(&cycle);
  collect_both(f);
  assert_int_equal(deaths_among(f, id, id + 3), 0);
  assert_true(node_is(vector[0], id));
}

static void a_resize_in_a_cycle_loses_nothing(void **state) {
  static const size_t changes[][2] = {
      {2, 100}, {100, 90}, {100, 4}, {LARGE, 2 * LARGE}, {LARGE, LARGE - 100}};
  size_t id = 0;
  for (moment when = 0; when < MOMENTS; when++)
    for (size_t i = 0; i < LENGTH(changes); i++, id += 3)
      resize_in_a_cycle(*state, when, changes[i][0], changes[i][1], id);
}

static void an_array_grows_in_place_in_a_cycle_whether_it_is_old_young_or_new(void **state) {
  fixture *f = *state;
  enum { OLD, YOUNG, NEW, AGES };
  for (size_t id = 0; id < AGES * MOMENTS; id++) {
    f->roots[0] = NULL;
    collect(f, NEAP_REDUCE);
    node *kept = f->roots[1] = new_mortal(f, id);
    size_t age = id % AGES;
    if (age != NEW)
      f->roots[0] = new_vector(f, LARGE);
    if (age == OLD)
      collect(f, NEAP_FULL);
    stepped_cycle cycle;
    step_to(&cycle, f, (moment)(id / AGES));
    void **vector = f->roots[0] = age == NEW ? new_vector(f, LARGE) : f->roots[0];
    bool stayed = resize(f, 0, 3 * LARGE) == vector;
    vector = f->roots[0];
    neap_store(f->mutator, &vector[2 * LARGE], kept);
    store_mortal(f, last_slot(f, vector), AGES * MOMENTS + id);
    f->roots[1] = NULL;
    step_to_end(&cycle);
    collect_both(f);
    assert_true(stayed);
    assert_alive(f, id);
    assert_alive(f, AGES * MOMENTS + id);
    assert_int_equal(stats_of(f).live_bytes, cell_size_at(f, vector) + 2 * sizeof(node));
  }
}

static void weak_slots_that_move_in_a_cycle_never_dangle(void **state) {
  fixture *f = *state;
  for (size_t id = 0; id < 2 * MOMENTS; id++) {
    neap_type_info info = {
        .element_size = 8, .element_weak_refs = id % 2, .element_late_weak_refs = 1 - id % 2};
    void **table = f->roots[0] = neap_alloc_array(f->mutator, register_type(f, &info), 2);
    store_mortal(f, &table[0], id);
    neap_store(f->mutator, &table[1], f->roots[1] = new_node(f, id));
    stepped_cycle cycle;
    step_to(&cycle, f, (moment)(id / 2));
    table = resize(f, 0, 100);
    step_to_end(&cycle);
    assert_int_equal(neap_weak_cleared(&table[0]), f->deaths_of[id]);
    collect(f, NEAP_FULL);
    assert_dead(f, id);
    assert_null(neap_weak_load(f->mutator, &table[0]));
    assert_ptr_equal(neap_weak_load(f->mutator, &table[1]), f->roots[1]);
  }
}

static void nothing_else_need_hold_the_array_during_the_call(void **state) {
  fixture *f = *state;
  void **vector = f->roots[0] = new_vector(f, 1);
  store_mortal(f, vector, 0);
  f->roots[0] = NULL;
  for (size_t count = 2; count < 4 * LARGE; count *= 2)
    vector = neap_resize(f->mutator, vector, count);
  vector = neap_resize(f->mutator, vector, 1);
  assert_true(node_is(vector[0], 0));
  assert_alive(f, 0);
}

static void a_refusal_leaves_the_array_unchanged(void **state) {
  fixture *f = *state;
  static const size_t too_many[] = {SIZE_MAX,      SIZE_MAX / 8 + 1, SIZE_MAX / 8,
                                    SIZE_MAX / 16, (size_t)1 << 44,  ((size_t)1 << 44) + LARGE,
                                    4 * MIB,       3 * MIB / 2};
  f->roots[1] = new_bytes(f, 6 * MIB); /* so that the last would fit, but for this */
  for (size_t id = 0; id < 2; id++) {
    void **vector = f->roots[0] = new_vector(f, id ? LARGE : 2);
    size_t capacity = neap_capacity(f->mutator, vector);
    store_mortal(f, last_slot(f, vector), id);
    for (size_t i = 0; i < LENGTH(too_many); i++)
      assert_null(neap_resize(f->mutator, vector, too_many[i]));
    collect_both(f);
    assert_int_equal(neap_capacity(f->mutator, vector), capacity);
    assert_true(node_is(*last_slot(f, vector), id));
    assert_alive(f, id);
  }
}

static void growth_in_place_needs_no_room_for_a_copy(void **state) {
  fixture *f = *state;
  char *bytes = f->roots[0] = new_bytes(f, 9 * MIB);
  bytes[9 * MIB - 1] = 1;
  assert_ptr_equal(resize(f, 0, 14 * MIB), bytes);
  assert_int_equal(bytes[9 * MIB - 1], 1);
}

static void shrinking_succeeds_in_a_full_heap(void **state) {
  fixture *f = *state;
  char *bytes = f->roots[0] = new_bytes(f, 8 * MIB);
  memset(bytes, 1, 8 * MIB);
  list_grow(f->mutator, f->node_type, &f->roots[1], SIZE_MAX);
  assert_ptr_equal(resize(f, 0, 3 * MIB + 1), bytes);
  assert_true(all_bytes_are(bytes, 3 * MIB + 1, 1));
  assert_true(all_bytes_are(bytes + 3 * MIB + 1, 5 * MIB - 1, 0));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(the_whole_capacity_is_usable_without_a_move, "verify=on"),
      BOTH_WAYS(a_large_array_grows_into_the_blocks_beside_it, "reducer=off"),
      BOTH_WAYS(a_large_array_grows_into_the_blocks_beside_it, "reducer=off,verify=on"),
      BOTH_WAYS(blocks_that_held_other_objects_come_zeroed, "retain-blocks=0"),
      BOTH_WAYS(an_array_that_moves_is_left_empty_and_keeps_nothing, ""),
      WITH(an_array_that_moves_is_left_empty_and_keeps_nothing, "verify=on"),
      EVERY_MODE(shrinking_drops_the_tail_and_moves_only_to_save_half),
      PLAIN_AND_VERIFIED(a_resize_in_a_cycle_loses_nothing),
      PLAIN_AND_VERIFIED(an_array_grows_in_place_in_a_cycle_whether_it_is_old_young_or_new),
      PLAIN_AND_VERIFIED(weak_slots_that_move_in_a_cycle_never_dangle),
      BOTH_WAYS(nothing_else_need_hold_the_array_during_the_call, "collect-every=1,verify=on"),
      BOTH_WAYS(a_refusal_leaves_the_array_unchanged, "heap-limit=16M"),
      BOTH_WAYS(growth_in_place_needs_no_room_for_a_copy, "heap-limit=16M"),
      WITH(shrinking_succeeds_in_a_full_heap, "heap-limit=12M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
