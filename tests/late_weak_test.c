/* Late weak slots: cleared after revival, so a target that a finalizer will see is kept. */
/* wraps: sched_yield */
#include "tests/support/stepped_cycle.h"
#include "tsan/support/random.h"

static void **new_late_table(fixture *f, size_t slots) {
  const neap_type *type = register_type(
      f, &(neap_type_info){.name = "symbols", .element_size = 8, .element_late_weak_refs = 1});
  return neap_alloc_array(f->mutator, type, slots);
}

/* Once this returns, only a dead object with a finalizer refers to the target. */
static void give_to_a_finalizer(fixture *f, void *target) {
  f->roots[ROOTS - 1] = target;
  node *owner = new_node(f, 0);
  owner->other = target;
  assert_true(neap_finalizer_add(f->mutator, owner));
  f->roots[ROOTS - 1] = NULL;
}

static void drain_and_collect(fixture *f) {
  while (neap_finalizer_next(f->mutator))
    continue;
  collect(f, NEAP_FULL);
}

enum { DEAD, REVIVED, ROOTED, FATES };

/* Fills the slots from `first` with a mortal of each fate, whose id is its index. */
static void add_one_of_each_fate(fixture *f, void **table, size_t first) {
  neap_store(f->mutator, &table[first + ROOTED], f->roots[1] = new_mortal(f, first + ROOTED));
  node *revived = new_mortal(f, first + REVIVED);
  neap_store(f->mutator, &table[first + REVIVED], revived);
  give_to_a_finalizer(f, revived);
  store_mortal(f, &table[first + DEAD], first + DEAD);
}

static void assert_only_the_dead_is_cleared(fixture *f, void **table, size_t first) {
  assert_true(neap_weak_cleared(&table[first + DEAD]));
  assert_dead(f, first + DEAD);
  for (size_t id = first + REVIVED; id < first + FATES; id++) {
    assert_true(node_is(neap_weak_load(f->mutator, &table[id]), id));
    assert_alive(f, id);
  }
}

static void a_revived_target_stays_until_its_finalizer_has_let_go(void **state) {
  fixture *f = *state;
  size_t first = 0;
  for (size_t round = 0; round < 4; round++, first += 3000) {
    void **table = f->roots[0] = new_late_table(f, first + FATES);
    if (round % 2)
      collect(f, NEAP_FULL); /* an eden then finds the slots by their cards */
    add_one_of_each_fate(f, table, first);
    collect(f, round < 2 ? NEAP_EDEN : NEAP_FULL);
    collect_both(f);
    assert_only_the_dead_is_cleared(f, table, first);
    drain_and_collect(f);
    assert_null(neap_weak_load(f->mutator, &table[first + REVIVED]));
    assert_dead(f, first + REVIVED);
  }
}

static void one_eden_clears_both_kinds_on_one_card_each_in_its_turn(void **state) {
  fixture *f = *state;
  typedef struct {
    void *early, *late;
  } pair;
  neap_type_info info = {.size = sizeof(pair),
                         .weak_refs = NEAP_SLOT(pair, early),
                         .late_weak_refs = NEAP_SLOT(pair, late),
                         .element_size = sizeof(pair),
                         .element_weak_refs = NEAP_SLOT(pair, early),
                         .element_late_weak_refs = NEAP_SLOT(pair, late)};
  enum { PAIRS = 50 };
  pair *pairs = f->roots[0] = neap_alloc_array(f->mutator, register_type(f, &info), PAIRS - 1);
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < PAIRS; id++) {
    node *target = new_mortal(f, id);
    neap_store(f->mutator, &pairs[id].early, target);
    neap_store(f->mutator, &pairs[id].late, target);
    assert_true(id % 2 || neap_finalizer_add(f->mutator, target));
  }
  collect(f, NEAP_EDEN);
  for (size_t id = 0; id < PAIRS; id++) {
    assert_true(neap_weak_cleared(&pairs[id].early));
    assert_int_equal(neap_weak_cleared(&pairs[id].late), id % 2);
    assert_int_equal(f->deaths_of[id], id % 2);
  }
}

static void a_table_that_is_itself_revived_has_its_dead_cleared(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_late_table(f, FATES);
  assert_true(neap_finalizer_add(f->mutator, table));
  add_one_of_each_fate(f, table, 0);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_only_the_dead_is_cleared(f, table, 0);
}

static void queueing_every_finalizer_keeps_what_they_reach(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_late_table(f, FATES);
  add_one_of_each_fate(f, table, 0);
  assert_true(neap_finalizer_add(f->mutator, f->roots[1]));
  neap_finalizer_queue_all(f->mutator);
  assert_only_the_dead_is_cleared(f, table, 0);
}

static void a_read_during_marking_keeps_the_target(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_late_table(f, 2 * MOMENTS);
  for (moment when = EDEN_MARKS; when <= NESTED_EDEN_MARKS; when++) {
    size_t read = 2 * (size_t)when;
    store_mortal(f, &table[read], read);
    store_mortal(f, &table[read + 1], read + 1);
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    assert_true(node_is(neap_weak_load(f->mutator, &table[read]), read));
    step_to_end(&cycle);
    assert_alive(f, read);
    assert_false(neap_weak_cleared(&table[read]));
    assert_dead(f, read + 1);
    assert_true(neap_weak_cleared(&table[read + 1]));
  }
}

/* A reader that must wait for revival yields, and that lets this cycle go on. */
static _Thread_local stepped_cycle *awaited;

int __real_sched_yield(void);
int __wrap_sched_yield(void);

int __wrap_sched_yield(void) {
  if (awaited)
    stop_holding(awaited);
  awaited = NULL;
  return __real_sched_yield();
}

typedef void *reader(fixture *f, void **slot);

static void *by_load(fixture *f, void **slot) {
  return neap_weak_load(f->mutator, slot);
}

static void *by_copy(fixture *f, void **slot) {
  void *copy;
  neap_copy(f->mutator, &copy, slot, sizeof copy);
  return copy;
}

static void *by_failed_exchange(fixture *f, void **slot) {
  void *found = f;
  assert_false(neap_compare_exchange(f->mutator, slot, &found, NULL));
  return found;
}

static void *by_move_there_and_back(fixture *f, void **slot) {
  void **spare = f->roots[2];
  neap_weak_move(f->mutator, spare, slot);
  void *moved = neap_load(spare);
  neap_weak_move(f->mutator, slot, spare);
  return moved;
}

static void read_before_revival(fixture *f, moment when, reader *read, size_t first) {
  void **table = f->roots[0];
  stepped_cycle cycle;
  if (when == NESTED_EDEN_CLEARS) {
    step_to_marking(&cycle, f, NEAP_FULL);
    add_one_of_each_fate(f, table, first);
    step_to_nested_eden(&cycle);
    step_to_clearing(&cycle, NP_EDEN);
  } else {
    add_one_of_each_fate(f, table, first);
    step_to(&cycle, f, when);
  }
  awaited = &cycle;
  const node *rooted = read(f, &table[first + ROOTED]);
  const node *dead = read(f, &table[first + DEAD]);
  bool waited_for_the_others = !awaited;
  const node *revived = read(f, &table[first + REVIVED]);
  awaited = NULL;
  step_to_end(&cycle);
  assert_true(node_is(rooted, first + ROOTED) && node_is(revived, first + REVIVED));
  assert_null(dead);
  assert_false(waited_for_the_others);
  assert_only_the_dead_is_cleared(f, table, first);
}

static void a_read_before_revival_gives_the_final_answer_and_waits_only_if_it_must(void **state) {
  fixture *f = *state;
  static reader *const readers[] = {by_load, by_copy, by_failed_exchange, by_move_there_and_back};
  f->roots[0] = new_late_table(f, LENGTH(readers) * MOMENTS * FATES);
  f->roots[2] = new_late_table(f, 1);
  size_t first = 0;
  for (moment when = EDEN_CLEARS; when < MOMENTS; when++)
    for (size_t i = 0; i < LENGTH(readers); i++, first += FATES)
      read_before_revival(f, when, readers[i], first);
}

enum { SYMBOLS = 300, LOOKUPS = 60000 };

static node *intern(fixture *f, void **table, uint64_t id) {
  node *symbol = neap_weak_load(f->mutator, &table[id]);
  if (!symbol)
    neap_store(f->mutator, &table[id], symbol = new_node(f, id));
  return symbol;
}

static void a_symbol_that_only_finalizable_objects_hold_is_never_made_twice(void **state) {
  fixture *f = *state;
  void **table = f->roots[0] = new_late_table(f, SYMBOLS);
  uint64_t random = 14;
  size_t finalized = 0;
  for (size_t turn = 0; turn < LOOKUPS; turn++) {
    uint64_t id = random_below(&random, SYMBOLS);
    node *symbol = intern(f, table, id);
    assert_true(node_is(symbol, id));
    if (one_in(&random, 8))
      give_to_a_finalizer(f, symbol);
    if (turn % 500 == 0)
      request_collection(f, one_in(&random, 4) ? NEAP_FULL : NEAP_EDEN);
    if (turn % 10000 == 0)
      collect(f, NEAP_FULL);
    for (const node *owner; (owner = neap_finalizer_next(f->mutator)); finalized++) {
      const node *held = owner->other;
      assert_ptr_equal(neap_weak_load(f->mutator, &table[held->id]), held);
    }
  }
  assert_at_least(finalized, LOOKUPS / 16);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(a_revived_target_stays_until_its_finalizer_has_let_go),
      BOTH_WAYS(one_eden_clears_both_kinds_on_one_card_each_in_its_turn, "verify=on"),
      BOTH_WAYS(a_table_that_is_itself_revived_has_its_dead_cleared, "verify=on"),
      BOTH_WAYS(queueing_every_finalizer_keeps_what_they_reach, "verify=on"),
      PLAIN_AND_VERIFIED(a_read_during_marking_keeps_the_target),
      PLAIN_AND_VERIFIED(a_read_before_revival_gives_the_final_answer_and_waits_only_if_it_must),
      EVERY_MODE(a_symbol_that_only_finalizable_objects_hold_is_never_made_twice),
  };
  return RUN_SUITE(tests, argc, argv);
}
