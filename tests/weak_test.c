/* Weak references and weak slots: cleared when the target dies, and never before. */
/* wraps: sched_yield */
#include "collector/collector.h"
#include "tests/support/held_cycle.h"
#include "tests/support/stepped_cycle.h"
#include "tsan/support/random.h"

#include <string.h>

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

/* The ways to get at a weak slot. Each may overwrite the slot before it, and keeps nothing alive
 * by other means: where it can, it returns the word that it copied without a weak read. */
typedef void *reader(fixture *f, void **slot);

static void *by_load(fixture *f, void **slot) {
  return neap_weak_load(f->mutator, slot);
}

static void *by_failed_exchange(fixture *f, void **slot) {
  void *found = f;
  assert_false(neap_compare_exchange(f->mutator, slot, &found, NULL));
  return found;
}

static void *by_copy_off_the_heap(fixture *f, void **slot) {
  void *copy;
  neap_copy(f->mutator, &copy, slot, sizeof copy);
  return copy;
}

static void *by_unaligned_copy(fixture *f, void **slot) {
  char *bytes = new_bytes(f, 16);
  neap_copy(f->mutator, bytes, (char *)slot - 3, 3 + sizeof *slot);
  void *copy;
  memcpy(&copy, bytes + 3, sizeof copy);
  return copy;
}

static void *by_copy_to_a_strong_slot(fixture *f, void **slot) {
  void **vector = new_vector(f, 1);
  neap_copy(f->mutator, vector, slot, sizeof *slot);
  return *vector;
}

static void *by_copy_to_a_new_table(fixture *f, void **slot) {
  void **table = new_weak_table(f, 2);
  neap_copy(f->mutator, table, slot - 1, 2 * sizeof *slot);
  return neap_load(&table[1]);
}

static void *by_overlapping_copy(fixture *f, void **slot) {
  neap_copy(f->mutator, slot - 1, slot, 2 * sizeof *slot);
  return neap_load(slot - 1);
}

static reader *const readers[] = {by_load,
                                  by_failed_exchange,
                                  by_copy_off_the_heap,
                                  by_unaligned_copy,
                                  by_copy_to_a_strong_slot,
                                  by_copy_to_a_new_table,
                                  by_overlapping_copy};

/* A group is a mortal for each reader, and one that nobody reads. They lie far apart in a table of
 * several blocks, at roots[0], and nothing else refers to them. */
enum { READERS = LENGTH(readers), UNREAD = READERS, GROUP = READERS + 1, APART = 700 };
enum { FIRST_GROUP = 0, SECOND_GROUP = GROUP };

static void **slot_of(const fixture *f, size_t id) {
  return (void **)f->roots[0] + 1 + id * APART;
}

static void make_old_table(fixture *f) {
  f->roots[0] = new_weak_table(f, 2 * GROUP * APART);
  collect(f, NEAP_FULL);
}

static void add_group(fixture *f, size_t group) {
  for (size_t id = group; id < group + GROUP; id++)
    store_mortal(f, slot_of(f, id), id);
}

static void assert_group_reads_alive(fixture *f, size_t group) {
  for (size_t i = 0; i < READERS; i++)
    assert_true(node_is(readers[i](f, slot_of(f, group + i)), group + i));
}

static void assert_group_reads_null(fixture *f, size_t group) {
  for (size_t i = 0; i < READERS; i++) {
    assert_false(neap_weak_cleared(slot_of(f, group + i)));
    assert_null(readers[i](f, slot_of(f, group + i)));
  }
}

static void assert_only_the_unread_died(const fixture *f, size_t group) {
  assert_int_equal(deaths_among(f, group, group + READERS), 0);
  assert_dead(f, group + UNREAD);
}

static void read_during_marking(fixture *f, neap_collection collection) {
  make_old_table(f);
  add_group(f, FIRST_GROUP);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, collection);
  assert_group_reads_alive(f, FIRST_GROUP);
  step_to_end(&cycle);
  assert_only_the_unread_died(f, FIRST_GROUP);
}

static void every_read_during_a_full_mark_keeps_the_target(void **state) {
  read_during_marking(*state, NEAP_FULL);
}

static void every_read_during_an_eden_mark_keeps_the_target(void **state) {
  read_during_marking(*state, NEAP_EDEN);
}

static void read_before_clearing(fixture *f, neap_collection collection, np_scope scope) {
  make_old_table(f);
  add_group(f, FIRST_GROUP);
  add_group(f, SECOND_GROUP);
  for (size_t i = 0; i < READERS; i++)
    f->roots[1 + i] = neap_weak_load(f->mutator, slot_of(f, SECOND_GROUP + i));
  stepped_cycle cycle;
  step_to_marking(&cycle, f, collection);
  step_to_clearing(&cycle, scope);
  assert_group_reads_null(f, FIRST_GROUP);
  assert_group_reads_alive(f, SECOND_GROUP);
  step_to_end(&cycle);
  assert_int_equal(deaths_among(f, FIRST_GROUP, FIRST_GROUP + GROUP), GROUP);
  assert_only_the_unread_died(f, SECOND_GROUP);
}

static void no_read_after_a_full_mark_returns_the_dead(void **state) {
  read_before_clearing(*state, NEAP_FULL, NP_FULL);
}

static void no_read_after_an_eden_mark_returns_the_dead(void **state) {
  read_before_clearing(*state, NEAP_EDEN, NP_EDEN);
}

/* The full collection condemns the first group, and the eden inside it the second. */
static void nest_an_eden(stepped_cycle *cycle, fixture *f) {
  make_old_table(f);
  add_group(f, FIRST_GROUP);
  step_to_marking(cycle, f, NEAP_FULL);
  add_group(f, SECOND_GROUP);
  step_to_nested_eden(cycle);
}

static void every_read_in_a_nested_eden_keeps_the_target_in_both_cycles(void **state) {
  fixture *f = *state;
  stepped_cycle cycle;
  nest_an_eden(&cycle, f);
  assert_group_reads_alive(f, FIRST_GROUP);
  assert_group_reads_alive(f, SECOND_GROUP);
  step_to_end(&cycle);
  assert_only_the_unread_died(f, FIRST_GROUP);
  assert_only_the_unread_died(f, SECOND_GROUP);
}

static void reads_after_a_nested_mark_drop_the_young_and_keep_the_old(void **state) {
  fixture *f = *state;
  stepped_cycle cycle;
  nest_an_eden(&cycle, f);
  step_to_clearing(&cycle, NP_EDEN);
  assert_group_reads_alive(f, FIRST_GROUP);
  assert_group_reads_null(f, SECOND_GROUP);
  step_to_end(&cycle);
  assert_only_the_unread_died(f, FIRST_GROUP);
  assert_int_equal(deaths_among(f, SECOND_GROUP, SECOND_GROUP + GROUP), GROUP);
}

static void an_exchange_takes_a_dead_word_for_null(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_weak_table(f, 2);
  store_mortal(f, &table[0], 0);
  store_mortal(f, &table[1], 1);
  void *dead = neap_weak_load(f->mutator, &table[1]);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  step_to_clearing(&cycle, NP_FULL);
  void *expected = NULL;
  f->roots[1] = new_mortal(f, 2);
  assert_true(neap_compare_exchange(f->mutator, &table[0], &expected, f->roots[1]));
  assert_false(neap_compare_exchange(f->mutator, &table[1], &dead, f->roots[1]));
  assert_null(dead);
  step_to_end(&cycle);
  assert_int_equal(f->deaths, 2);
  assert_true(node_is(neap_weak_load(f->mutator, &table[0]), 2));
}

static void an_integer_that_looks_dead_is_left_alone_outside_weak_slots(void **state) {
  fixture *f = *state;
  const neap_type *type = register_type(f, &(neap_type_info){.size = sizeof(node),
                                                             .refs = NEAP_SLOT(node, next),
                                                             .weak_refs = NEAP_SLOT(node, other)});
  f->roots[0] = neap_alloc(f->mutator, type); /* so that the next is not its block's first cell */
  node *mixed = f->roots[1] = neap_alloc(f->mutator, type);
  store_mortal(f, &mixed->other, 0);
  uint64_t integer = mixed->id = (uintptr_t)neap_weak_load(f->mutator, &mixed->other);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  step_to_clearing(&cycle, NP_FULL);
  neap_store_word(f->mutator, &mixed->next, integer);
  assert_int_equal((uintptr_t)by_failed_exchange(f, (void **)&mixed->next), integer);
  node copy;
  neap_copy(f->mutator, &copy, mixed, sizeof copy);
  assert_int_equal((uintptr_t)copy.next, integer);
  assert_null(copy.other);
  assert_int_equal(copy.id, integer);
  step_to_end(&cycle);
}

static _Atomic(const np_collector *) watched_collector;
static _Atomic bool collector_waited;

int __real_sched_yield(void);
int __wrap_sched_yield(void);

int __wrap_sched_yield(void) {
  const np_collector *collector = watched_collector;
  if (collector && np_works_in_slices() &&
      np_heap_phase(collector->cycle.heap, NP_FULL) == NP_PHASE_REVIVE)
    collector_waited = true;
  return __real_sched_yield();
}

/* The test stands in for a mutator that is held up between the white bit and the slot. */
static void nothing_is_swept_while_a_mutator_helps_to_clear(void **state) {
  fixture *f = *state;
  np_collector *collector = f->heap->collector;
  store_mortal(f, f->roots[0] = new_weak_table(f, 1), 0);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  step_to_clearing(&cycle, NP_FULL);
  collector->weak.helpers++;
  watched_collector = collector;
  stop_holding(&cycle);
  AWAIT(f->mutator, collector_waited || f->deaths > 0);
  uint64_t freed = stats_of(f).freed_bytes;
  watched_collector = NULL;
  collector->weak.helpers--;
  step_to_end(&cycle);
  assert_int_equal(freed, 0);
  assert_dead(f, 0);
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
      WITH(every_read_during_a_full_mark_keeps_the_target, ""),
      WITH(every_read_during_an_eden_mark_keeps_the_target, ""),
      WITH(no_read_after_a_full_mark_returns_the_dead, ""),
      WITH(no_read_after_an_eden_mark_returns_the_dead, ""),
      WITH(every_read_in_a_nested_eden_keeps_the_target_in_both_cycles, ""),
      WITH(reads_after_a_nested_mark_drop_the_young_and_keep_the_old, ""),
      WITH(reads_after_a_nested_mark_drop_the_young_and_keep_the_old, "verify=on"),
      WITH(an_exchange_takes_a_dead_word_for_null, ""),
      WITH(an_exchange_takes_a_dead_word_for_null, "verify=on"),
      WITH(an_integer_that_looks_dead_is_left_alone_outside_weak_slots, ""),
      WITH(nothing_is_swept_while_a_mutator_helps_to_clear, ""),
      EVERY_MODE(interning_never_returns_the_dead_or_loses_the_living),
  };
  return RUN_SUITE(tests, argc, argv);
}
