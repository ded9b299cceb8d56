/* Sticky marks: what survives a collection is old, and only a full collection frees it. */
#include "tests/support/held_cycle.h"

static void eden_frees_the_young_and_leaves_the_old(void **state) {
  fixture *f = *state;
  f->roots[0] = new_mortal(f, 0);
  collect(f, NEAP_EDEN);
  f->roots[0] = NULL;
  new_mortal(f, 1);
  collect(f, NEAP_EDEN);
  assert_alive(f, 0);
  assert_dead(f, 1);
  assert_int_equal(stats_of(f).eden_collections, 2);
  assert_int_equal(stats_of(f).full_collections, 0);
  collect(f, NEAP_FULL);
  assert_dead(f, 0);
}

static void promotion_is_counted_once(void **state) {
  fixture *f = *state;
  grow(f, 0, 100);
  churn(f, 100 * sizeof(node));
  collect(f, NEAP_EDEN);
  collect(f, NEAP_EDEN);
  neap_stats stats = stats_of(f);
  assert_int_equal(stats.promoted_bytes, 100 * sizeof(node));
  assert_int_equal(stats.live_bytes, 100 * sizeof(node));
  assert_int_equal(stats.freed_bytes, 100 * sizeof(node));
}

static void an_old_object_keeps_what_it_holds_now(void **state) {
  fixture *f = *state;
  node *old = f->roots[0] = new_node(f, 0);
  collect(f, NEAP_EDEN);
  store_mortal(f, &old->next, 1);
  store_mortal(f, &old->next, 2);
  store_mortal(f, &old->next->next, 3);
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 1);
  assert_dead(f, 1);
}

static void young_cells_between_old_ones_are_still_young(void **state) {
  fixture *f = *state;
  enum { COUNT = 2000 };
  for (size_t i = 0; i < COUNT; i++) {
    grow(f, 0, 1);
    new_node(f, 0);
  }
  collect(f, NEAP_FULL);
  size_t id = 0;
  for (node *old = f->roots[0]; old; old = old->next, id++) {
    new_node(f, 0);
    neap_store(f->mutator, &old->other, new_node(f, id));
  }
  collect(f, NEAP_EDEN);
  assert_int_equal(stats_of(f).live_bytes, 2 * COUNT * sizeof(node));
  id = 0;
  for (const node *old = f->roots[0]; old; old = old->next)
    assert_true(node_is(old->other, id++));
}

static void what_is_allocated_during_a_cycle_survives_it_and_stays_young(void **state) {
  fixture *f = *state;
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[0] = new_mortal(f, 0);
  cycle_finish(&cycle);
  assert_alive(f, 0);
  f->roots[0] = NULL;
  collect(f, NEAP_EDEN);
  assert_dead(f, 0);
  assert_int_equal(stats_of(f).full_collections, 1);
}

static void remembered_slots_do_not_outlive_their_block(void **state) {
  fixture *f = *state;
  enum { SLOTS = 20000 };
  for (size_t round = 0; round < 5; round++) {
    void **old = f->roots[0] = new_vector(f, SLOTS);
    collect(f, NEAP_FULL);
    for (size_t i = 0; i < SLOTS; i++)
      neap_store(f->mutator, &old[i], old);
    f->roots[0] = NULL;
    collect(f, NEAP_REDUCE);
    void **data = f->roots[0] = new_bytes(f, SLOTS * sizeof *data);
    collect(f, NEAP_EDEN);
    data[SLOTS / 2] = new_mortal(f, round);
    collect(f, NEAP_EDEN);
    assert_dead(f, round);
  }
}

static void short_lived_garbage_needs_no_full_collection(void **state) {
  fixture *f = *state;
  grow(f, 0, 1000);
  churn_through(f, 20);
  assert_at_most(stats_of(f).full_collections, 2);
  assert_true(list_is_intact(f->roots[0], 1000));
}

static void without_generations_every_collection_is_full(void **state) {
  fixture *f = *state;
  f->roots[0] = new_mortal(f, 0);
  churn_through(f, 2);
  f->roots[0] = NULL;
  collect(f, NEAP_EDEN);
  assert_dead(f, 0);
  assert_int_equal(stats_of(f).eden_collections, 0);
}

/* Everything is promoted before it dies, so only full collections can keep the heap small. */
static void old_garbage_is_collected_unasked(void **state) {
  fixture *f = *state;
  enum { WINDOW = 16384 };
  void **window = f->roots[0] = new_vector(f, WINDOW);
  uint64_t peak = 0;
  for (size_t i = 0; i < 30 * WINDOW; i++) {
    neap_store(f->mutator, &window[i % WINDOW], new_bytes(f, KIB));
    uint64_t committed = i % 256 ? 0 : stats_of(f).committed_bytes;
    peak = committed > peak ? committed : peak;
  }
  assert_at_least(stats_of(f).full_collections, 2);
  assert_at_most(peak, 8 * WINDOW * KIB);
}

static void so_is_a_little_of_it_while_nothing_is_promoted(void **state) {
  fixture *f = *state;
  f->roots[0] = new_mortal(f, 0);
  collect(f, NEAP_FULL);
  f->roots[0] = NULL;
  for (size_t made = 0; made < 512 * MIB && f->deaths == 0; made += MIB)
    churn(f, MIB);
  assert_dead(f, 0);
}

static void *return_at_once(void *result) {
  return result;
}

static void a_program_that_blocks_and_monitors_often_still_collects(void **state) {
  fixture *f = *state;
  for (size_t total = 0; total < 128 * MIB; total += KIB) {
    churn(f, KIB);
    if (total % (2 * KIB))
      neap_blocking(f->mutator, return_at_once, NULL);
    else
      assert_at_most(stats_of(f).committed_bytes, 100 * MIB);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(eden_frees_the_young_and_leaves_the_old, ""),
      BOTH_WAYS(promotion_is_counted_once, ""),
      BOTH_WAYS(an_old_object_keeps_what_it_holds_now, ""),
      BOTH_WAYS(young_cells_between_old_ones_are_still_young, "verify=on"),
      WITH(what_is_allocated_during_a_cycle_survives_it_and_stays_young, ""),
      BOTH_WAYS(remembered_slots_do_not_outlive_their_block, "verify=on"),
      BOTH_WAYS(short_lived_garbage_needs_no_full_collection, "reducer=off"),
      BOTH_WAYS(without_generations_every_collection_is_full, "generational=off"),
      BOTH_WAYS(old_garbage_is_collected_unasked, "reducer=off"),
      BOTH_WAYS(so_is_a_little_of_it_while_nothing_is_promoted, "reducer=off"),
      BOTH_WAYS(a_program_that_blocks_and_monitors_often_still_collects, "reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
