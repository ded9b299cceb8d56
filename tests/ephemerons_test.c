/* An ephemeron keeps its value for exactly as long as something else keeps its key. */
#include "tests/support/held_cycle.h"
#include "tests/support/stepped_cycle.h"
#include "tsan/support/random.h"

/* The key is mortal `id`, and is left in roots[1]; the value is mortal `id + 1`. */
static neap_ephemeron *new_pair(fixture *f, uint64_t id) {
  f->roots[1] = new_mortal(f, id);
  return f->roots[0] = neap_ephemeron_new(f->mutator, f->roots[1], new_mortal(f, id + 1));
}

static void assert_cleared(fixture *f, neap_ephemeron *ephemeron) {
  assert_true(neap_ephemeron_cleared(ephemeron));
  assert_null(neap_ephemeron_key(f->mutator, ephemeron));
  assert_null(neap_ephemeron_value(f->mutator, ephemeron));
}

static void the_value_lives_as_long_as_the_key(void **state) {
  fixture *f = *state;
  neap_ephemeron *pair = new_pair(f, 0);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  assert_false(neap_ephemeron_cleared(pair));
  assert_ptr_equal(neap_ephemeron_key(f->mutator, pair), f->roots[1]);
  assert_true(node_is(neap_ephemeron_value(f->mutator, pair), 1));
  f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 2);
  assert_cleared(f, pair);
}

static void a_value_that_refers_to_its_key_keeps_neither(void **state) {
  fixture *f = *state;
  neap_ephemeron *pair = new_pair(f, 0);
  node *value = neap_ephemeron_value(f->mutator, pair);
  neap_store(f->mutator, &value->next, f->roots[1]);
  f->roots[1] = NULL;
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 2);
  assert_cleared(f, pair);
}

static void a_dead_ephemeron_keeps_nothing(void **state) {
  fixture *f = *state;
  new_pair(f, 0);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_alive(f, 0);
  assert_dead(f, 1);
}

static void an_old_or_immediate_key_keeps_a_young_value(void **state) {
  fixture *f = *state;
  grow(f, 0, 1);
  collect(f, NEAP_FULL);
  void *keys[] = {f->roots[0], (void *)41, f};
  for (size_t id = 0; id < LENGTH(keys); id++)
    f->roots[1 + id] = neap_ephemeron_new(f->mutator, keys[id], new_mortal(f, id));
  collect_both(f);
  assert_int_equal(f->deaths, 0);
}

static void many_ephemerons_may_share_a_key(void **state) {
  fixture *f = *state;
  enum { COUNT = 20000 };
  void **all = f->roots[2] = new_vector(f, COUNT);
  /* The key is found last, by way of another ephemeron. */
  void *key = neap_ephemeron_value(f->mutator, new_pair(f, COUNT));
  for (size_t id = 0; id < COUNT; id++)
    neap_store(f->mutator, &all[id], neap_ephemeron_new(f->mutator, key, new_mortal(f, id)));
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, COUNT + 2);
}

/* A marker that went round until nothing changed would need 10^10 steps for this. */
static void a_shuffled_chain_holds_up_to_where_it_is_cut(void **state) {
  fixture *f = *state;
  enum { LINKS = 200000 };
  uint64_t random = 4;
  void **keys = f->roots[0] = new_vector(f, LINKS + 1);
  void **links = f->roots[1] = new_vector(f, LINKS);
  static uint32_t order[LINKS];
  for (uint32_t id = 0; id <= LINKS; id++)
    store_mortal(f, &keys[id], id);
  for (uint32_t i = 0; i < LINKS; i++) {
    size_t other = random_below(&random, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  size_t middle = 0;
  for (size_t i = 0; i < LINKS; i++) {
    uint32_t id = order[i];
    middle = id == LINKS / 2 ? i : middle;
    neap_store(f->mutator, &links[i], neap_ephemeron_new(f->mutator, keys[id], keys[id + 1]));
  }
  f->roots[0] = keys[0];
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  neap_store(f->mutator, &links[middle], NULL);
  collect(f, NEAP_FULL);
  assert_int_equal(deaths_among(f, 0, LINKS / 2 + 1), 0);
  assert_int_equal(f->deaths, LINKS / 2);
  for (size_t i = 0; i < LINKS; i++)
    if (order[i] > LINKS / 2)
      assert_cleared(f, links[i]);
}

static void reading_during_marking_keeps_the_result(void **state) {
  fixture *f = *state;
  f->roots[2] = new_pair(f, 0);
  f->roots[3] = new_pair(f, 2);
  f->roots[1] = NULL;
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[4] = neap_ephemeron_key(f->mutator, f->roots[2]);
  f->roots[5] = neap_ephemeron_value(f->mutator, f->roots[3]);
  cycle_finish(&cycle);
  assert_true(node_is(f->roots[4], 0) && node_is(f->roots[5], 3));
  assert_int_equal(deaths_among(f, 0, 2), 0);
  assert_alive(f, 3);
}

static void the_arguments_survive_the_making_of_an_ephemeron(void **state) {
  fixture *f = *state;
  void *key = f->roots[0] = new_mortal(f, 0);
  void *value = new_mortal(f, 1);
  f->roots[0] = NULL;
  neap_ephemeron *pair = neap_ephemeron_new(f->mutator, key, value);
  assert_true(node_is(neap_ephemeron_key(f->mutator, pair), 0));
  assert_true(node_is(neap_ephemeron_value(f->mutator, pair), 1));
  assert_int_equal(f->deaths, 0);
}

enum { WATCHED_PAIRS = 20000 };

/* Odd keys have finalizers, so they are revived and their ephemerons must never read as cleared. */
static bool read_once_marking_is_over(worker *self) {
  void **pairs = self->data;
  AWAIT(self->mutator, neap_weak_cleared(self->f->roots[1]));
  for (size_t i = 0; i < WATCHED_PAIRS; i++) {
    const node *value = neap_ephemeron_value(self->mutator, pairs[i]);
    if (i % 2 ? !node_is(value, i) : value != NULL)
      return false;
  }
  return true;
}

static void reading_during_revival_gives_the_final_answer(void **state) {
  fixture *f = *state;
  const neap_type *weak_box = register_type(f, &(neap_type_info){.size = 8, .weak_refs = 1});
  void **pairs = f->roots[0] = new_vector(f, WATCHED_PAIRS);
  void **keys = f->roots[2] = new_vector(f, WATCHED_PAIRS);
  f->roots[1] = neap_alloc(f->mutator, weak_box);
  neap_store(f->mutator, f->roots[1], keys);
  grow(f, 3, 1000000); /* makes the revival long */
  assert_true(neap_finalizer_add(f->mutator, f->roots[3]));
  for (size_t i = 0; i < WATCHED_PAIRS; i++) {
    store_mortal(f, &keys[i], i);
    assert_true(i % 2 == 0 || neap_finalizer_add(f->mutator, keys[i]));
    neap_store(f->mutator, &pairs[i], neap_ephemeron_new(f->mutator, keys[i], new_node(f, i)));
  }
  collect(f, NEAP_FULL);
  f->roots[2] = f->roots[3] = NULL;
  worker reader;
  workers_start(f, &reader, 1, read_once_marking_is_over, pairs);
  collect(f, NEAP_FULL);
  workers_join(&reader, 1);
  assert_int_equal(f->deaths, WATCHED_PAIRS / 2);
}

static void a_young_value_replaces_that_of_an_old_ephemeron(void **state) {
  fixture *f = *state;
  neap_ephemeron *pair = new_pair(f, 0);
  for (size_t id = 2; id < 6; id++) {
    collect(f, NEAP_FULL);
    assert_int_equal(deaths_among(f, 1, id), id - 2);
    assert_true(neap_ephemeron_set(f->mutator, pair, new_mortal(f, id)));
    collect(f, NEAP_EDEN);
    assert_alive(f, id);
    assert_true(node_is(neap_ephemeron_value(f->mutator, pair), id));
  }
  assert_true(neap_ephemeron_set(f->mutator, pair, NULL));
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 5);
  assert_ptr_equal(neap_ephemeron_key(f->mutator, pair), f->roots[1]);
}

static void a_new_value_is_held_no_more_firmly_than_the_first(void **state) {
  fixture *f = *state;
  neap_ephemeron *pair = new_pair(f, 0);
  collect(f, NEAP_FULL);
  node *value = new_mortal(f, 2);
  value->next = f->roots[1];
  assert_true(neap_ephemeron_set(f->mutator, pair, value));
  f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 3);
  assert_false(neap_ephemeron_set(f->mutator, pair, f));
  assert_cleared(f, pair);
}

static void a_value_that_is_set_in_a_cycle_stays_if_and_only_if_the_call_says_so(void **state) {
  fixture *f = *state;
  for (size_t round = 0; round < 2 * MOMENTS; round++) {
    moment when = (moment)(round / 2);
    bool key_is_rooted = round % 2;
    size_t key = 3 * round;
    neap_ephemeron *pair = new_pair(f, key);
    if (!key_is_rooted)
      f->roots[1] = NULL;
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    bool is_set = neap_ephemeron_set(f->mutator, pair, new_mortal(f, key + 2));
    step_to_end(&cycle);
    assert_int_equal(is_set, key_is_rooted || (when != EDEN_CLEARS && when != FULL_CLEARS));
    assert_int_equal(f->deaths_of[key], !is_set);
    if (!is_set) {
      assert_cleared(f, pair);
      continue;
    }
    f->roots[1] = neap_ephemeron_key(f->mutator, pair);
    collect_both(f);
    assert_true(node_is(neap_ephemeron_value(f->mutator, pair), key + 2));
    assert_dead(f, key + 1);
    assert_alive(f, key + 2);
  }
}

static void a_nested_eden_keeps_the_young_value_of_a_condemned_ephemeron(void **state) {
  fixture *f = *state;
  neap_ephemeron *pair = new_pair(f, 0);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  f->roots[2] = neap_ephemeron_value(f->mutator, pair);
  assert_true(neap_ephemeron_set(f->mutator, pair, new_mortal(f, 2)));
  step_to_nested_eden(&cycle);
  step_to_end(&cycle);
  assert_int_equal(f->deaths, 0);
  assert_true(node_is(neap_ephemeron_value(f->mutator, pair), 2));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(the_value_lives_as_long_as_the_key),
      BOTH_WAYS(a_value_that_refers_to_its_key_keeps_neither, "verify=on"),
      BOTH_WAYS(a_dead_ephemeron_keeps_nothing, ""),
      BOTH_WAYS(an_old_or_immediate_key_keeps_a_young_value, "verify=on"),
      BOTH_WAYS(many_ephemerons_may_share_a_key, "verify=on"),
      BOTH_WAYS(a_shuffled_chain_holds_up_to_where_it_is_cut, ""),
      WITH(a_shuffled_chain_holds_up_to_where_it_is_cut, "markers=4,verify=on"),
      WITH(a_shuffled_chain_holds_up_to_where_it_is_cut, "mark-stack-limit=1"),
      WITH(reading_during_marking_keeps_the_result, ""),
      BOTH_WAYS(the_arguments_survive_the_making_of_an_ephemeron, "collect-every=1,verify=on"),
      WITH(reading_during_revival_gives_the_final_answer, ""),
      EVERY_MODE(a_young_value_replaces_that_of_an_old_ephemeron),
      BOTH_WAYS(a_new_value_is_held_no_more_firmly_than_the_first, "verify=on"),
      PLAIN_AND_VERIFIED(a_value_that_is_set_in_a_cycle_stays_if_and_only_if_the_call_says_so),
      PLAIN_AND_VERIFIED(a_nested_eden_keeps_the_young_value_of_a_condemned_ephemeron),
  };
  return RUN_SUITE(tests, argc, argv);
}
