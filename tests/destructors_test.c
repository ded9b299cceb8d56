/* Destructors run exactly once, for the dead only, and keep up with the program. */
#include "tests/support/waiting.h"

#include <string.h>

static void the_dead_are_destroyed_once_and_the_living_never(void **state) {
  fixture *f = *state;
  enum { COUNT = 200000 };
  void **kept = f->roots[0] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++) {
    node *made = new_mortal(f, id);
    if (id % 7 == 0)
      neap_store(f->mutator, &kept[id], made);
  }
  collect_both(f);
  collect_both(f);
  for (size_t id = 0; id < COUNT; id++)
    assert_int_equal(f->deaths_of[id], id % 7 != 0);
  fixture_end_heap(f);
  assert_int_equal(deaths_among(f, 0, COUNT), COUNT);
  assert_int_equal(f->deaths, COUNT);
}

static void destroying_the_heap_runs_the_rest_and_no_more(void **state) {
  fixture *f = *state;
  f->roots[0] = new_mortal(f, 0);
  collect(f, NEAP_FULL);
  assert_non_null(neap_handle_new(f->mutator, new_mortal(f, 1)));
  assert_true(neap_finalizer_add(f->mutator, new_mortal(f, 2)));
  new_mortal(f, 3); /* the rest of its run was never handed out */
  fixture_end_heap(f);
  assert_int_equal(deaths_among(f, 0, 4), 4);
  assert_int_equal(f->deaths, 4);
}

typedef struct {
  pthread_t allocator;
  gate door;
  _Atomic size_t runs, damaged, runs_on_allocator;
} witness;

/* An object of this type starts with its size, and is filled with ones from there on. */
static void examine(void *object, void *data) {
  witness *seen = data;
  const size_t *size = object;
  gate_pass(&seen->door);
  seen->damaged += *size == 0 || !all_bytes_are(size + 1, *size, 1);
  seen->runs_on_allocator += pthread_equal(pthread_self(), seen->allocator) != 0;
  seen->runs++;
}

static const neap_type *examined_type(fixture *f, witness *seen) {
  *seen = (witness){.allocator = pthread_self()};
  return register_type(
      f, &(neap_type_info){.size = 8, .element_size = 1, .destroy = examine, .data = seen});
}

static void drop_examined(neap_mutator *mutator, const neap_type *type, size_t bytes) {
  size_t *object = neap_alloc_array(mutator, type, bytes);
  *object = bytes;
  memset(object + 1, 1, bytes);
}

static size_t drop_every_size(fixture *f, const neap_type *type) {
  size_t count = 0;
  for (size_t bytes = 1; bytes < MIB; bytes += 1 + bytes / 16, count++)
    drop_examined(f->mutator, type, bytes);
  return count;
}

static void a_destructor_sees_its_object_whole(void **state) {
  fixture *f = *state;
  static witness seen;
  size_t count = drop_every_size(f, examined_type(f, &seen));
  collect(f, NEAP_REDUCE);
  assert_int_equal(seen.runs, count);
  assert_int_equal(seen.damaged, 0);
}

static void destructors_run_on_a_library_thread(void **state) {
  fixture *f = *state;
  static witness seen;
  const neap_type *type = examined_type(f, &seen);
  size_t count = 0;
  UNTIL(collections(f) >= 10) {
    count += drop_every_size(f, type);
  }
  collect(f, NEAP_FULL);
  assert_int_equal(seen.runs, count);
  assert_int_equal(seen.runs_on_allocator, 0);
}

static void blocks_wait_for_their_destructors_and_then_retire_unasked(void **state) {
  fixture *f = *state;
  static witness seen;
  const neap_type *type = examined_type(f, &seen);
  enum { COUNT = 300 };
  seen.door.shut = true;
  for (size_t i = 0; i < COUNT; i++)
    drop_examined(f->mutator, type, 1000);
  uint64_t committed = stats_of(f).committed_bytes;
  request_collection(f, NEAP_FULL);
  neap_safepoint(f->mutator);
  AWAIT(f->mutator, seen.door.held > 0);
  AWAIT_STAT(f, full_collections, 1, UINT64_MAX);
  neap_stats held = stats_of(f);
  seen.door.shut = false;
  assert_int_equal(held.retired_blocks, 0);
  assert_at_least(held.unswept_bytes, COUNT * 1000);
  assert_at_least(held.committed_bytes, committed);

  AWAIT_STAT(f, retired_blocks, COUNT * 1000 / (32 * KIB), UINT64_MAX);
  AWAIT_STAT(f, unswept_bytes, 0, 0);
  assert_int_equal(seen.runs, COUNT);
  assert_int_equal(seen.damaged, 0);
}

static bool reduce(worker *self) {
  neap_collect(self->mutator, NEAP_REDUCE);
  return true;
}

static void a_reduction_releases_late_blocks_though_another_cycle_came_between(void **state) {
  fixture *f = *state;
  static witness seen;
  const neap_type *type = examined_type(f, &seen);
  seen.door.shut = true;
  for (size_t i = 0; i < 300; i++)
    drop_examined(f->mutator, type, 1000);
  worker reducer;
  workers_start(f, &reducer, 1, reduce, NULL);
  AWAIT(f->mutator, stats_of(f).reducing_collections == 1);
  request_collection(f, NEAP_FULL);
  AWAIT(f->mutator, stats_of(f).full_collections == 2);
  seen.door.shut = false;
  workers_join(&reducer, 1);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static void frequent_cycles_do_not_starve_the_sweeper(void **state) {
  fixture *f = *state;
  assert_true(make_garbage(f->mutator, f->mortal_type, 50000));
  UNTIL(f->deaths == 50000) { /* the allocator never returns to their blocks */
    churn(f, 4 * KIB);
  }
}

/* Reads the object over and over, so that it costs several times what making it did. */
static void destroy_slowly(void *object, void *data) {
  const volatile uint64_t *words = object;
  uint64_t sum = 0;
  for (size_t i = 0; i < 16 * KIB; i++)
    sum += words[i % (4 * KIB / 8)];
  *(_Atomic uint64_t *)data += 1 + sum;
}

static void slow_destructors_slow_allocation_and_memory_stays_bounded(void **state) {
  fixture *f = *state;
  enum { COUNT = 100000 };
  static _Atomic uint64_t destroyed;
  destroyed = 0;
  const neap_type *type = register_type(
      f, &(neap_type_info){.size = 4 * KIB, .destroy = destroy_slowly, .data = &destroyed});
  for (size_t made = 1; made <= COUNT; made++) {
    assert_non_null(neap_alloc(f->mutator, type));
    assert_at_most(made - destroyed, COUNT / 4);
    assert_at_most(stats_of(f).unswept_bytes, COUNT / 4 * 4 * KIB);
  }
  fixture_end_heap(f);
  assert_int_equal(destroyed, COUNT);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(the_dead_are_destroyed_once_and_the_living_never),
      EVERY_MODE(destroying_the_heap_runs_the_rest_and_no_more),
      EVERY_MODE(a_destructor_sees_its_object_whole),
      WITH(destructors_run_on_a_library_thread, ""),
      WITH(blocks_wait_for_their_destructors_and_then_retire_unasked,
           "reducer=off,retain-blocks=0"),
      WITH(a_reduction_releases_late_blocks_though_another_cycle_came_between, "reducer=off"),
      BOTH_WAYS(frequent_cycles_do_not_starve_the_sweeper, "continuous=on"),
      WITH(slow_destructors_slow_allocation_and_memory_stays_bounded, ""),
      WITH(slow_destructors_slow_allocation_and_memory_stays_bounded, "continuous=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
