/* Weak references and weak slots: cleared when the target dies, and never before. */
#include "tests/support/held_cycle.h"
#include "tsan/support/random.h"

static void **new_weak_table(fixture *f, size_t slots) {
  const neap_type *type = register_type(
      f, &(neap_type_info){.name = "table", .element_size = 8, .element_weak_refs = 1});
  return neap_alloc_array(f->mutator, type, slots);
}

static void only_references_to_the_dead_are_cleared(void **state) {
  fixture *f = *state;
  enum { COUNT = 30000 };
  void **strong = f->roots[0] = new_vector(f, COUNT);
  void **weak = f->roots[1] = new_vector(f, COUNT);
  void **table = f->roots[2] = new_weak_table(f, COUNT);
  for (size_t id = 0; id < COUNT; id++) {
    store_mortal(f, &strong[id], id);
    neap_store(f->mutator, &table[id], strong[id]);
    neap_store(f->mutator, &weak[id], neap_weak_new(f->mutator, strong[id]));
  }
  for (size_t step = 3; step > 0; step--) {
    for (size_t id = 0; id < COUNT; id += step)
      neap_store(f->mutator, &strong[id], NULL);
    collect_both(f);
    for (size_t id = 0; id < COUNT; id++) {
      assert_ptr_equal(neap_weak_get(f->mutator, weak[id]), strong[id]);
      assert_ptr_equal(neap_weak_load(f->mutator, &table[id]), strong[id]);
      assert_int_equal(f->deaths_of[id], !strong[id]);
    }
  }
}

static void eden_clears_old_weak_slots_to_young_targets(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_weak_table(f, 10000);
  neap_store(f->mutator, &table[0], f->roots[1] = new_node(f, 0));
  collect(f, NEAP_FULL);
  store_mortal(f, &table[1], 1);
  store_mortal(f, &table[9999], 2);
  neap_store(f->mutator, &table[5000], f->roots[2] = new_node(f, 3));
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 2);
  assert_true(node_is(neap_weak_load(f->mutator, &table[0]), 0));
  assert_null(neap_weak_load(f->mutator, &table[1]));
  assert_null(neap_weak_load(f->mutator, &table[9999]));
  assert_true(node_is(neap_weak_load(f->mutator, &table[5000]), 3));
}

static void one_object_may_mix_weak_and_strong_slots(void **state) {
  fixture *f = *state;
  const neap_type *type = register_type(f, &(neap_type_info){.size = sizeof(node),
                                                             .refs = NEAP_SLOT(node, next),
                                                             .weak_refs = NEAP_SLOT(node, other)});
  node *mixed = f->roots[0] = neap_alloc(f->mutator, type);
  store_mortal(f, &mixed->next, 0);
  store_mortal(f, &mixed->other, 1);
  mixed->id = (uintptr_t)mixed->other;
  collect(f, NEAP_FULL);
  assert_alive(f, 0);
  assert_dead(f, 1);
  assert_null(neap_weak_load(f->mutator, &mixed->other));
  assert_int_not_equal(mixed->id, 0);
}

static void words_that_are_no_objects_are_never_cleared(void **state) {
  fixture *f = *state;
  void *words[] = {NULL, (void *)41, f};
  for (size_t i = 0; i < LENGTH(words); i++) {
    f->roots[0] = neap_weak_new(f->mutator, words[i]);
    collect_both(f);
    assert_ptr_equal(neap_weak_get(f->mutator, f->roots[0]), words[i]);
  }
}

static void the_target_survives_the_making_of_its_reference(void **state) {
  fixture *f = *state;
  f->roots[0] = neap_weak_new(f->mutator, new_mortal(f, 0));
  assert_true(node_is(neap_weak_get(f->mutator, f->roots[0]), 0));
  assert_alive(f, 0);
}

static void weak_references_are_collected_too(void **state) {
  fixture *f = *state;
  grow(f, 0, 1);
  for (size_t i = 0; i < 10000; i++)
    assert_non_null(neap_weak_new(f->mutator, f->roots[0]));
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, sizeof(node));
}

static void reading_during_marking_keeps_the_target(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_weak_table(f, 2);
  f->roots[1] = neap_weak_new(f->mutator, new_mortal(f, 0));
  store_mortal(f, &table[0], 1);
  store_mortal(f, &table[1], 2);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[2] = neap_weak_get(f->mutator, f->roots[1]);
  f->roots[3] = neap_weak_load(f->mutator, &table[0]);
  assert_false(neap_weak_cleared(&table[1])); /* asking is not reading */
  cycle_finish(&cycle);
  assert_true(neap_weak_cleared(&table[1]));
  assert_true(node_is(f->roots[2], 0) && node_is(f->roots[3], 1));
  assert_int_equal(f->deaths, 1);
  assert_dead(f, 2);
  assert_ptr_equal(neap_weak_get(f->mutator, f->roots[1]), f->roots[2]);
}

enum { SYMBOLS = 2000, INTERNERS = 3, HELD = 4 };

/* An interning table, as an interpreter has: look up, and make the symbol if it has gone. */
static bool intern(worker *self) {
  void **table = (void **)self->data + self->index * SYMBOLS;
  node **held = (node **)&self->f->roots[1 + self->index * HELD];
  uint64_t random = self->index;
  for (size_t turn = 0; !self->stop; turn++) {
    uint64_t id = random_below(&random, SYMBOLS);
    node *symbol = neap_weak_load(self->mutator, &table[id]);
    if (!symbol) {
      symbol = node_new(self->mutator, self->f->node_type, id);
      neap_store(self->mutator, &table[id], symbol);
    }
    node *dropped = held[turn % HELD];
    if (!node_is(symbol, id) ||
        (dropped &&
         (dropped->id >= SYMBOLS || neap_weak_load(self->mutator, &table[dropped->id]) != dropped)))
      return false;
    held[turn % HELD] = symbol;
    make_garbage(self->mutator, self->f->node_type, 100);
  }
  return true;
}

static void interning_never_returns_the_dead_or_loses_the_living(void **state) {
  fixture *f = *state;
  worker workers[INTERNERS];
  workers_start(f, workers, INTERNERS, intern,
                f->roots[0] = new_weak_table(f, INTERNERS * SYMBOLS));
  UNTIL(stats_of(f).allocated_bytes >= 32 * MIB) {
    collect_both(f);
  }
  workers_join(workers, INTERNERS);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(only_references_to_the_dead_are_cleared),
      BOTH_WAYS(eden_clears_old_weak_slots_to_young_targets, "verify=on"),
      BOTH_WAYS(one_object_may_mix_weak_and_strong_slots, ""),
      WITH(words_that_are_no_objects_are_never_cleared, "verify=on"),
      BOTH_WAYS(the_target_survives_the_making_of_its_reference, "collect-every=1,verify=on"),
      WITH(weak_references_are_collected_too, ""),
      WITH(reading_during_marking_keeps_the_target, ""),
      EVERY_MODE(interning_never_returns_the_dead_or_loses_the_living),
  };
  return RUN_SUITE(tests, argc, argv);
}
