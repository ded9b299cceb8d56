/* Stores, copies and exchanges: their results, and the barriers behind each. */
#include "tests/support/held_cycle.h"

#include <string.h>

typedef void writer(neap_mutator *mutator, void **slot, void *value);

static void by_store(neap_mutator *mutator, void **slot, void *value) {
  neap_store(mutator, slot, value);
}

static void by_word(neap_mutator *mutator, void **slot, void *value) {
  neap_store_word(mutator, slot, (uintptr_t)value);
}

static void by_exchange(neap_mutator *mutator, void **slot, void *value) {
  void *expected = neap_load(slot);
  assert_true(neap_compare_exchange(mutator, slot, &expected, value));
}

static void by_copy(neap_mutator *mutator, void **slot, void *value) {
  neap_copy(mutator, slot, &value, sizeof value);
}

static writer *const writers[] = {by_store, by_word, by_exchange, by_copy};
enum { WRITERS = LENGTH(writers), APART = 3000 }; /* no two writers share a card or a block */

static void **old_vector(fixture *f, size_t root, size_t slots) {
  f->roots[root] = new_vector(f, slots);
  collect(f, NEAP_FULL);
  return f->roots[root];
}

static void each_write_to_an_old_object_is_remembered(void **state) {
  fixture *f = *state;
  void **old = old_vector(f, 0, WRITERS * APART);
  for (size_t id = 0; id < 3 * WRITERS; id++) {
    writers[id % WRITERS](f->mutator, &old[id % WRITERS * APART + id], new_mortal(f, id));
    collect(f, NEAP_EDEN);
    assert_int_equal(f->deaths, 0);
  }
}

/* The snapshot has the only reference in the heap; the marker finds it moved to a root. */
static void each_write_during_marking_logs_what_it_overwrites(void **state) {
  fixture *f = *state;
  void **old = old_vector(f, 0, WRITERS * APART);
  for (size_t id = 0; id < WRITERS; id++)
    store_mortal(f, &old[id * APART], id);
  collect(f, NEAP_FULL);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  for (size_t id = 0; id < WRITERS; id++) {
    f->roots[1 + id] = old[id * APART];
    writers[id](f->mutator, &old[id * APART], NULL);
  }
  cycle_finish(&cycle);
  assert_int_equal(f->deaths, 0);
}

static void a_write_into_an_object_being_promoted_is_remembered(void **state) {
  fixture *f = *state;
  void **young = f->roots[0] = new_vector(f, WRITERS * APART);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  for (size_t id = 0; id < WRITERS; id++)
    writers[id](f->mutator, &young[id * APART], new_mortal(f, id));
  cycle_finish(&cycle);
  collect(f, NEAP_EDEN);
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 0);
}

static void writes_off_the_heap_are_plain(void **state) {
  fixture *f = *state;
  void *slots[WRITERS] = {0};
  for (size_t id = 0; id < WRITERS; id++) {
    node *value = new_mortal(f, id);
    writers[id](f->mutator, &slots[id], value);
    assert_ptr_equal(neap_load(&slots[id]), value);
    assert_int_equal(neap_load_word(&slots[id]), (uintptr_t)value);
  }
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, WRITERS);
}

static void a_failed_exchange_reports_what_is_there(void **state) {
  fixture *f = *state;
  void **old = old_vector(f, 0, 1);
  store_mortal(f, old, 0);
  void *expected = NULL;
  assert_false(neap_compare_exchange(f->mutator, old, &expected, new_mortal(f, 1)));
  assert_true(node_is(expected, 0));
  assert_ptr_equal(*old, expected);
  collect_both(f);
  assert_alive(f, 0);
  assert_dead(f, 1);
}

static void check_copies(fixture *f, unsigned char *object) {
  static const size_t places[] = {0, 1, 8, 13, 16, 120, 128, 136, 500};
  static const size_t lengths[] = {0, 1, 7, 8, 9, 24, 131, 512};
  unsigned char model[KIB];
  for (size_t i = 0; i < LENGTH(places) * LENGTH(places) * LENGTH(lengths); i++) {
    size_t to = places[i % LENGTH(places)];
    size_t from = places[i / LENGTH(places) % LENGTH(places)];
    size_t bytes = lengths[i / LENGTH(places) / LENGTH(places)];
    for (size_t j = 0; j < sizeof model; j++)
      model[j] = (unsigned char)(i + j * 7 + j / 256);
    neap_copy(f->mutator, object, model, sizeof model);
    neap_copy(f->mutator, object + to, object + from, bytes);
    memmove(model + to, model + from, bytes);
    assert_memory_equal(object, model, sizeof model);
  }
}

static void copy_is_memmove(void **state) {
  fixture *f = *state;
  check_copies(f, f->roots[0] = new_vector(f, KIB / 8));
  collect(f, NEAP_FULL);
  check_copies(f, f->roots[0]);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  check_copies(f, f->roots[0]);
  cycle_finish(&cycle);
}

static void a_long_copy_is_remembered_to_both_ends(void **state) {
  fixture *f = *state;
  enum { COUNT = 20000 };
  void **old = old_vector(f, 0, COUNT + 30);
  void **young = f->roots[1] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++)
    store_mortal(f, &young[id], id);
  neap_copy(f->mutator, old + 15, young, COUNT * sizeof *old);
  f->roots[1] = NULL;
  collect(f, NEAP_EDEN);
  assert_int_equal(f->deaths, 0);
}

/* Groups of cards that are all dirty are passed over. */
static void a_copy_finds_one_clean_card_among_dirty_ones(void **state) {
  fixture *f = *state;
  enum { CARDS = 27, CARD_SLOTS = 16, COUNT = CARDS * CARD_SLOTS };
  void **old = old_vector(f, 0, COUNT);
  for (size_t clean = 0; clean < CARDS; clean++) {
    void **young = f->roots[1] = new_vector(f, COUNT);
    neap_copy(f->mutator, young, old, COUNT * sizeof *old);
    void **middle = &old[clean * CARD_SLOTS + CARD_SLOTS / 2];
    store_mortal(f, &young[middle - old], clean);
    for (void **slot = old; slot < old + COUNT; slot++)
      if ((uintptr_t)slot >> NEAP_CARD_SHIFT != (uintptr_t)middle >> NEAP_CARD_SHIFT)
        neap_store(f->mutator, slot, *slot);
    neap_copy(f->mutator, old, young, COUNT * sizeof *old);
    f->roots[1] = NULL;
    collect(f, NEAP_EDEN);
    assert_int_equal(f->deaths, 0);
  }
}

static void rotating_an_array_under_the_marker_loses_nothing(void **state) {
  fixture *f = *state;
  enum { COUNT = 30000, STEP = 7 };
  void **ring = old_vector(f, 0, COUNT);
  for (size_t id = 0; id < COUNT; id++)
    store_mortal(f, &ring[id], id);
  uint64_t goal = stats_of(f).full_collections + 5;
  size_t turned = 0;
  UNTIL(stats_of(f).full_collections >= goal) {
    void *front[STEP];
    neap_copy(f->mutator, front, ring, sizeof front);
    neap_copy(f->mutator, ring, ring + STEP, (COUNT - STEP) * sizeof *ring);
    neap_copy(f->mutator, ring + COUNT - STEP, front, sizeof front);
    turned += STEP;
    neap_safepoint(f->mutator);
  }
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  for (size_t i = 0; i < COUNT; i++)
    assert_true(node_is(ring[i], (i + turned) % COUNT));
}

enum { RACERS = 4, PUSHES = 30000 };

static bool push_by_exchange(worker *self) {
  for (size_t i = 0; i < PUSHES; i++) {
    node *pushed = node_new(self->mutator, self->f->mortal_type, self->index * PUSHES + i);
    if (!pushed)
      return false;
    void *head = neap_load(self->data);
    do
      pushed->next = head;
    while (!neap_compare_exchange(self->mutator, self->data, &head, pushed));
  }
  return true;
}

static void racing_exchanges_lose_no_update(void **state) {
  fixture *f = *state;
  void **top = old_vector(f, 0, 1);
  worker workers[RACERS];
  workers_start(f, workers, RACERS, push_by_exchange, top);
  workers_join(workers, RACERS);
  collect_both(f);
  size_t length = 0;
  for (const node *at = *top; at; at = at->next)
    length++;
  assert_int_equal(length, RACERS * PUSHES);
  assert_int_equal(f->deaths, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(each_write_to_an_old_object_is_remembered),
      WITH(each_write_during_marking_logs_what_it_overwrites, ""),
      WITH(each_write_during_marking_logs_what_it_overwrites, "generational=off,verify=on"),
      WITH(a_write_into_an_object_being_promoted_is_remembered, ""),
      WITH(writes_off_the_heap_are_plain, "verify=on"),
      BOTH_WAYS(a_failed_exchange_reports_what_is_there, ""),
      WITH(copy_is_memmove, ""),
      WITH(copy_is_memmove, "verify=on"),
      BOTH_WAYS(a_long_copy_is_remembered_to_both_ends, ""),
      BOTH_WAYS(a_copy_finds_one_clean_card_among_dirty_ones, ""),
      WITH(rotating_an_array_under_the_marker_loses_nothing, "continuous=on,generational=off"),
      EVERY_MODE(racing_exchanges_lose_no_update),
  };
  return RUN_SUITE(tests, argc, argv);
}
