/* neap_weak_move: the word arrives, keeps nothing alive, and is cleared wherever it has gone. */
#include "tests/support/stepped_cycle.h"
#include "tsan/support/random.h"

static const neap_type *table_type(fixture *f, bool late) {
  return register_type(f, &(neap_type_info){.name = "table",
                                            .element_size = 8,
                                            .element_weak_refs = !late,
                                            .element_late_weak_refs = late});
}

static void **new_table(fixture *f, const neap_type *type, size_t slots) {
  void **table = neap_alloc_array(f->mutator, type, slots);
  assert_non_null(table);
  return table;
}

static void any_word_arrives_and_leaves_zero_behind(void **state) {
  fixture *f = *state;
  void **early = f->roots[0] = new_table(f, table_type(f, false), 1);
  void **late = f->roots[1] = new_table(f, table_type(f, true), 1);
  void *words[] = {f->roots[2] = new_node(f, 0), (void *)41, f, NULL};
  for (size_t i = 0; i < LENGTH(words); i++) {
    neap_store(f->mutator, early, words[i]);
    neap_store_word(f->mutator, late, 7);
    neap_weak_move(f->mutator, late, early);
    neap_weak_move(f->mutator, late, late);
    collect_both(f);
    assert_true(neap_weak_cleared(early));
    assert_ptr_equal(neap_weak_load(f->mutator, late), words[i]);
  }
}

static void an_eden_clears_a_young_word_that_was_moved_into_an_old_table(void **state) {
  fixture *f = *state;
  for (size_t late = 0; late < 2; late++) {
    void **table = f->roots[0] = new_table(f, table_type(f, late), 10000);
    collect(f, NEAP_FULL);
    store_mortal(f, &table[0], late);
    neap_weak_move(f->mutator, &table[9999], &table[0]);
    collect(f, NEAP_EDEN);
    assert_dead(f, late);
    assert_true(neap_weak_cleared(&table[9999]));
  }
}

/* When the table that a word goes to is made. The last two are not condemned. */
enum { OLD, YOUNG, NEW_AND_SMALL, NEW_AND_LARGE, AGES };
enum { FROM = AGES, TARGETS, LARGE = 40000 };

/* Each table gets a word whose target is dead, and one whose target is alive. */
static size_t id_of(size_t age, bool alive) {
  return 2 * age + alive;
}

static void **destination(const fixture *f, size_t age, bool alive) {
  return (void **)f->roots[age] + (age == NEW_AND_LARGE ? LARGE - 2 : 0) + alive;
}

static void add_targets(fixture *f, const neap_type *type) {
  f->roots[YOUNG] = new_table(f, type, 2);
  void **from = f->roots[FROM] = new_table(f, type, 2 * AGES);
  void **targets = f->roots[TARGETS] = new_vector(f, AGES);
  for (size_t age = 0; age < AGES; age++) {
    store_mortal(f, &from[id_of(age, false)], id_of(age, false));
    store_mortal(f, &targets[age], id_of(age, true));
    neap_store(f->mutator, &from[id_of(age, true)], targets[age]);
  }
}

static void move_to_each_age(fixture *f, const neap_type *type) {
  f->roots[NEW_AND_SMALL] = new_table(f, type, 2);
  f->roots[NEW_AND_LARGE] = new_table(f, type, LARGE);
  for (size_t id = 0; id < 2 * AGES; id++)
    neap_weak_move(f->mutator, destination(f, id / 2, id % 2), (void **)f->roots[FROM] + id);
}

static void assert_moves_settled(fixture *f) {
  for (size_t age = 0; age < AGES; age++) {
    assert_dead(f, id_of(age, false));
    assert_true(neap_weak_cleared(destination(f, age, false)));
    assert_alive(f, id_of(age, true));
    assert_true(node_is(neap_weak_load(f->mutator, destination(f, age, true)), id_of(age, true)));
  }
}

static const neap_type *start_afresh(fixture *f, bool late) {
  const neap_type *type = table_type(f, late);
  for (size_t root = 0; root < ROOTS; root++)
    f->roots[root] = NULL;
  f->roots[OLD] = new_table(f, type, 2);
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < 2 * AGES; id++)
    f->deaths_of[id] = 0;
  return type;
}

static void a_move_at_any_moment_keeps_nothing_alive_and_leaves_nothing_dangling(void **state) {
  fixture *f = *state;
  for (size_t late = 0; late < 2; late++)
    for (moment when = 0; when < MOMENTS; when++) {
      const neap_type *type = start_afresh(f, late);
      add_targets(f, type);
      stepped_cycle cycle;
      step_to(&cycle, f, when);
      move_to_each_age(f, type);
      step_to_end(&cycle);
      assert_moves_settled(f);
    }
}

static void so_does_a_move_of_what_a_nested_eden_condemns(void **state) {
  fixture *f = *state;
  for (size_t variant = 0; variant < 4; variant++) {
    const neap_type *type = start_afresh(f, variant % 2);
    stepped_cycle cycle;
    step_to_marking(&cycle, f, NEAP_FULL);
    add_targets(f, type);
    step_to_nested_eden(&cycle);
    if (variant >= 2)
      step_to_clearing(&cycle, NP_EDEN);
    move_to_each_age(f, type);
    step_to_end(&cycle);
    assert_moves_settled(f);
  }
}

static void a_full_collection_clears_the_tables_that_an_eden_has_since_promoted(void **state) {
  fixture *f = *state;
  for (size_t late = 0; late < 2; late++) {
    const neap_type *type = start_afresh(f, late);
    add_targets(f, type);
    stepped_cycle cycle;
    step_to_marking(&cycle, f, NEAP_FULL);
    move_to_each_age(f, type);
    step_to_nested_eden(&cycle);
    step_to_end(&cycle);
    assert_moves_settled(f);
  }
}

/* The full collection was told to clear them, and must not once they are another type's. */
static void tables_that_a_nested_eden_frees_are_forgotten(void **state) {
  fixture *f = *state;
  const neap_type *type = start_afresh(f, true);
  add_targets(f, type);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  move_to_each_age(f, type);
  f->roots[NEW_AND_SMALL] = f->roots[NEW_AND_LARGE] = NULL;
  step_to_nested_eden(&cycle);
  step_to_end(&cycle);
  for (size_t age = 0; age < AGES; age++)
    assert_dead(f, id_of(age, false));
  collect(f, NEAP_REDUCE);
  grow(f, ROOTS - 1, LARGE);
  collect_both(f);
  assert_true(list_is_intact(f->roots[ROOTS - 1], LARGE));
}

static void a_moved_word_follows_the_kind_of_its_new_slot(void **state) {
  fixture *f = *state;
  for (moment when = EDEN_MARKS; when <= NESTED_EDEN_MARKS; when++) {
    void **from = f->roots[0] = new_table(f, table_type(f, true), 2);
    node *revived = new_mortal(f, when);
    assert_true(neap_finalizer_add(f->mutator, revived));
    neap_store(f->mutator, &from[0], revived);
    neap_store(f->mutator, &from[1], revived);
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    void **early = f->roots[1] = new_table(f, table_type(f, false), 1);
    void **late = f->roots[2] = new_table(f, table_type(f, true), 1);
    neap_weak_move(f->mutator, early, &from[0]);
    neap_weak_move(f->mutator, late, &from[1]);
    step_to_end(&cycle);
    assert_null(neap_weak_load(f->mutator, early));
    assert_ptr_equal(neap_weak_load(f->mutator, late), revived);
    assert_ptr_equal(neap_finalizer_next(f->mutator), revived);
    assert_alive(f, when);
  }
}

enum { ENTRIES = 2000, REHASHES = 150 };

/* Entry `id` is in slot (id + rehashes) % ENTRIES, and is kept if `id` is even. */
static void a_table_that_is_rehashed_without_end_still_lets_go(void **state) {
  fixture *f = *state;
  const neap_type *types[] = {table_type(f, false), table_type(f, true)};
  void **kept = f->roots[0] = new_vector(f, ENTRIES);
  void **table = f->roots[1] = new_table(f, types[0], ENTRIES);
  for (size_t id = 0; id < ENTRIES; id++) {
    store_mortal(f, &kept[id], id);
    neap_store(f->mutator, &table[id], kept[id]);
  }
  for (size_t id = 1; id < ENTRIES; id += 2)
    neap_store(f->mutator, &kept[id], NULL);
  uint64_t random = 3;
  size_t rehashes = 0;
  UNTIL(rehashes >= REHASHES && f->deaths == ENTRIES / 2) {
    if (one_in(&random, 4))
      request_collection(f, one_in(&random, 2) ? NEAP_FULL : NEAP_EDEN);
    void **next = f->roots[2] = new_table(f, types[random_below(&random, 2)], ENTRIES);
    for (size_t slot = 0; slot < ENTRIES; slot++) {
      neap_weak_move(f->mutator, &next[(slot + 1) % ENTRIES], &table[slot]);
      neap_safepoint(f->mutator);
    }
    table = f->roots[1] = next;
    rehashes++;
  }
  for (size_t id = 0; id < ENTRIES; id++)
    assert_ptr_equal(neap_weak_load(f->mutator, &table[(id + rehashes) % ENTRIES]), kept[id]);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(any_word_arrives_and_leaves_zero_behind, "verify=on"),
      BOTH_WAYS(an_eden_clears_a_young_word_that_was_moved_into_an_old_table, ""),
      PLAIN_AND_VERIFIED(a_move_at_any_moment_keeps_nothing_alive_and_leaves_nothing_dangling),
      PLAIN_AND_VERIFIED(so_does_a_move_of_what_a_nested_eden_condemns),
      PLAIN_AND_VERIFIED(a_full_collection_clears_the_tables_that_an_eden_has_since_promoted),
      PLAIN_AND_VERIFIED(tables_that_a_nested_eden_frees_are_forgotten),
      PLAIN_AND_VERIFIED(a_moved_word_follows_the_kind_of_its_new_slot),
      EVERY_MODE(a_table_that_is_rehashed_without_end_still_lets_go),
  };
  return RUN_SUITE(tests, argc, argv);
}
