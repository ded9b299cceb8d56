/* A long neap_copy works in pieces, and lets some pauses happen between two. It is still one
 * memmove, loses nothing, is no safepoint, and does not switch the bound on memory off. */
#include "tests/support/gauge.h"
#include "tests/support/held_cycle.h"
#include "tests/support/process.h"
#include "tsan/support/random.h"

#include <string.h>

#define PIECE (64 * KIB)
#define ARRAY_BYTES (4 * MIB)
#define SLOTS (ARRAY_BYTES / sizeof(void *))

/* Under `pieces` of them. Most are within a word or so of a whole number. */
static size_t awkward_length(uint64_t *random, size_t pieces) {
  size_t whole = random_below(random, pieces) * PIECE;
  if (one_in(random, 4))
    return whole + random_below(random, PIECE);
  size_t odd = random_below(random, 19);
  return whole == 0 ? odd : whole + odd - 9;
}

static void check_random_copies(fixture *f, unsigned char *array, uint64_t seed) {
  static uint64_t words[SLOTS];
  unsigned char *model = (unsigned char *)words;
  uint64_t random = seed;
  for (size_t round = 0; round < 100; round++) {
    for (size_t i = 0; i < SLOTS && round % 10 == 0; i++) /* copies make the words alike */
      neap_store_word(f->mutator, array + i * 8, words[i] = random_bits(&random));
    size_t bytes = 3 * PIECE + awkward_length(&random, 50);
    size_t low = awkward_length(&random, 3);
    size_t high = low + awkward_length(&random, one_in(&random, 2) ? 1 : 8);
    size_t to = round % 2 ? low : high;
    size_t from = round % 2 ? high : low;
    neap_copy(f->mutator, array + to, array + from, bytes);
    memmove(model + to, model + from, bytes);
    if (memcmp(array, model, ARRAY_BYTES) != 0)
      fail_msg("copying %zu bytes from %zu to %zu differs from memmove", bytes, from, to);
  }
}

static void a_long_copy_is_memmove(void **state) {
  fixture *f = *state;
  check_random_copies(f, f->roots[0] = new_vector(f, SLOTS), 1);
  collect(f, NEAP_FULL);
  check_random_copies(f, f->roots[0], 2);
}

/* The marker does not scan an array that is newer than the snapshot, so only the barrier of the
 * copy that clears the old one can save these. */
static void a_long_copy_logs_all_that_it_overwrites(void **state) {
  fixture *f = *state;
  enum { COUNT = 100000 };
  void **old = f->roots[0] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++)
    store_mortal(f, &old[id], id);
  f->roots[1] = new_vector(f, COUNT);
  collect(f, NEAP_FULL);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  static void *outside[COUNT];
  neap_copy(f->mutator, outside, old, sizeof outside);
  neap_copy(f->mutator, old, f->roots[1], sizeof outside);
  cycle_finish(&cycle);
  assert_int_equal(f->deaths, 0);
}

static bool keep_collecting(worker *self) {
  for (size_t i = 0; !self->stop; i++)
    neap_collect(self->mutator, i % 2 ? NEAP_EDEN : NEAP_FULL);
  return true;
}

static _Thread_local bool copying;

static void copy_slots(fixture *f, void **to, void **from, size_t count) {
  copying = true;
  neap_copy(f->mutator, to, from, count * sizeof *to);
  copying = false;
}

/* A pause is reported by the last thread to stop for it. */
static void count_marking_ended_in_copy(const neap_event *event, void *count) {
  if (copying && event->kind == NEAP_EVENT_PAUSE && strcmp(event->detail, "end marking") == 0)
    ++*(size_t *)count;
}

enum { STEP = 1000 };

/* Down, against the marker, or up. A slot that falls off one end comes back at the other. */
static void rotate(fixture *f, void **ring, bool down) {
  void *fallen[STEP];
  neap_copy(f->mutator, fallen, down ? ring : ring + SLOTS - STEP, sizeof fallen);
  copy_slots(f, down ? ring : ring + STEP, down ? ring + STEP : ring, SLOTS - STEP);
  neap_copy(f->mutator, down ? ring + SLOTS - STEP : ring, fallen, sizeof fallen);
}

static void marking_that_ends_inside_a_copy_loses_nothing(void **state) {
  fixture *f = *state;
  enum { SPACING = 64, COUNT = SLOTS / SPACING, NEW_EACH_TURN = 32 };
  void **ring = f->roots[0] = new_vector(f, SLOTS);
  static size_t ended_in_copy;
  ended_in_copy = 0;
  assert_true(neap_subscribe(f->heap, count_marking_ended_in_copy, &ended_in_copy));
  worker requester;
  workers_start(f, &requester, 1, keep_collecting, NULL);
  size_t made = 0;
  size_t origin = 0; /* where the first slot has got to */
  uint64_t random = 3;
  UNTIL(made == COUNT && ended_in_copy >= 20) {
    /* Young objects in an old array depend on the cards that each piece dirties. */
    for (size_t i = 0; i < NEW_EACH_TURN && made < COUNT; i++, made++)
      store_mortal(f, &ring[(origin + made * SPACING) % SLOTS], made);
    bool down = !one_in(&random, 3);
    rotate(f, ring, down);
    origin = (origin + (down ? SLOTS - STEP : STEP)) % SLOTS;
    neap_safepoint(f->mutator);
  }
  workers_join(&requester, 1);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  for (size_t id = 0; id < COUNT; id++)
    assert_true(node_is(ring[(origin + id * SPACING) % SLOTS], id));
}

static void an_object_in_a_c_local_survives_a_long_copy(void **state) {
  fixture *f = *state;
  void **array = f->roots[0] = new_vector(f, SLOTS);
  f->roots[1] = new_mortal(f, 0);
  worker requester;
  workers_start(f, &requester, 1, keep_collecting, NULL);
  UNTIL(stats_of(f).full_collections >= 20) {
    node *local = f->roots[1];
    f->roots[1] = NULL;
    copy_slots(f, array, array + 1, SLOTS - 1);
    f->roots[1] = local;
    neap_safepoint(f->mutator);
  }
  workers_join(&requester, 1);
  collect(f, NEAP_FULL);
  assert_alive(f, 0);
  assert_true(node_is(f->roots[1], 0));
}

#define COPIED_BYTES (16 * MIB)

static bool keep_copying(worker *self) {
  const size_t *copies_between_polls = self->data;
  char *array = self->f->roots[self->index];
  while (!self->stop) {
    for (size_t i = 0; i < *copies_between_polls; i++)
      neap_copy(self->mutator, array, array + 8, COPIED_BYTES - 8);
    neap_safepoint(self->mutator);
  }
  return true;
}

static bool drop_nodes(worker *self) {
  return gauge_churn(self->data, self->mutator, 32 * MIB);
}

static void check_bound_beside_copies(fixture *f, size_t copier_count,
                                      size_t copies_between_polls) {
  gauge *meter = gauge_open(f);
  worker copiers[2];
  worker allocators[4];
  for (size_t i = 0; i < copier_count; i++)
    f->roots[i] = new_vector(f, COPIED_BYTES / sizeof(void *));
  workers_start(f, copiers, copier_count, keep_copying, &copies_between_polls);
  workers_start(f, allocators, LENGTH(allocators), drop_nodes, meter);
  workers_finish(allocators, LENGTH(allocators));
  workers_join(copiers, copier_count);
  assert_within_bound(meter, copier_count * COPIED_BYTES, copier_count + LENGTH(allocators));
}

static void allocation_beside_overlapping_copies_stays_within_the_bound(void **state) {
  check_bound_beside_copies(*state, 2, 1);
}

/* A gigabyte between polls takes longer than a thread's own code is allowed. */
static void time_spent_copying_does_not_make_a_holdout(void **state) {
  skip_if_instrumented();
  check_bound_beside_copies(*state, 1, GIB / COPIED_BYTES);
}

static bool copy_in_bursts(worker *self) {
  char *array = self->f->roots[self->index];
  while (!self->stop) {
    for (size_t i = 0; i < 8; i++)
      neap_copy(self->mutator, array, array + 8, MIB);
    neap_safepoint(self->mutator);
  }
  return true;
}

/* If each new copy sent the parked threads away, no pause would ever find them all stopped. */
static void bursts_of_copies_on_many_threads_do_not_starve_collection(void **state) {
  fixture *f = *state;
  worker copiers[4];
  for (size_t i = 0; i < LENGTH(copiers); i++)
    f->roots[i] = new_vector(f, MIB / sizeof(void *) + 1);
  workers_start(f, copiers, LENGTH(copiers), copy_in_bursts, NULL);
  UNTIL(stats_of(f).full_collections >= 20) {
    request_collection(f, NEAP_FULL);
    relax(f->mutator);
  }
  workers_join(copiers, LENGTH(copiers));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_long_copy_is_memmove, ""),
      CONFIGURED(a_long_copy_is_memmove, "no barriers", .precise_stacks = true,
                 .no_barriers = true),
      WITH(a_long_copy_logs_all_that_it_overwrites, "reducer=off"),
      WITH(marking_that_ends_inside_a_copy_loses_nothing, ""),
      BOTH_WAYS(an_object_in_a_c_local_survives_a_long_copy, ""),
      BOTH_WAYS(allocation_beside_overlapping_copies_stays_within_the_bound, ""),
      WITH(time_spent_copying_does_not_make_a_holdout, ""),
      WITH(bursts_of_copies_on_many_threads_do_not_starve_collection, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
