/* The census counts live objects by type. */
#include "tests/support/waiting.h"

#include <errno.h>

typedef struct {
  neap_census_entry entries[8];
  size_t count;
} tally;

static void note_entry(const neap_census_entry *entry, void *data) {
  tally *seen = data;
  assert_true(seen->count < LENGTH(seen->entries));
  seen->entries[seen->count++] = *entry;
}

static tally census_of(fixture *f) {
  tally seen = {0};
  assert_true(neap_census(f->mutator, note_entry, &seen, NULL));
  return seen;
}

static void assert_entry(neap_census_entry entry, const char *name, size_t count, size_t bytes) {
  assert_string_equal(entry.type_name, name);
  assert_int_equal(entry.count, count);
  assert_int_equal(entry.bytes, bytes);
}

static void live_objects_are_counted_with_most_bytes_first(void **state) {
  fixture *f = *state;
  assert_int_equal(census_of(f).count, 0);
  grow(f, 0, 3000);
  f->roots[1] = new_bytes(f, MIB);
  f->roots[2] = new_bytes(f, 16);
  f->roots[3] = neap_weak_new(f->mutator, new_mortal(f, 0));
  churn(f, MIB);
  tally seen = census_of(f);
  assert_int_equal(seen.count, 3);
  assert_entry(seen.entries[0], "bytes", 2, MIB + 16);
  assert_entry(seen.entries[1], "node", 3000, 3000 * sizeof(node));
  assert_entry(seen.entries[2], "neap_weak", 1, 16);
  assert_ptr_equal(seen.entries[1].type, f->node_type);

  f->roots[1] = NULL;
  assert_entry(census_of(f).entries[0], "node", 3000, 3000 * sizeof(node));
}

static void allocate_and_collect(const neap_census_entry *entry, void *data) {
  fixture *f = data;
  grow(f, 0, entry->count);
  collect(f, NEAP_FULL);
}

static void the_report_may_use_the_heap(void **state) {
  fixture *f = *state;
  grow(f, 0, 100);
  assert_true(neap_census(f->mutator, allocate_and_collect, f, NULL));
  assert_true(list_is_intact(f->roots[0], 200));
}

static bool make_garbage_until_stopped(worker *self) {
  while (!self->stop && make_garbage(self->mutator, self->f->mortal_type, 100))
    relax(self->mutator);
  return self->stop;
}

static void other_threads_may_allocate_meanwhile(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, 16 * MIB);
  worker workers[2];
  workers_start(f, workers, LENGTH(workers), make_garbage_until_stopped, NULL);
  for (size_t i = 0; i < 20; i++)
    assert_entry(census_of(f).entries[0], "bytes", 1, 16 * MIB);
  workers_join(workers, LENGTH(workers));
}

static void bad_requests_get_errors(void **state) {
  fixture *f = *state;
  neap_error error;
  assert_false(neap_census(f->mutator, NULL, NULL, &error));
  assert_int_equal(error.code, EINVAL);
  neap_defer_begin(f->mutator);
  assert_false(neap_census(f->mutator, note_entry, NULL, &error));
  neap_defer_end(f->mutator);
  assert_int_equal(error.code, EDEADLK);
  assert_contains(error.message, "inside a deferral");
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(live_objects_are_counted_with_most_bytes_first),
      BOTH_WAYS(the_report_may_use_the_heap, ""),
      BOTH_WAYS(other_threads_may_allocate_meanwhile, ""),
      WITH(bad_requests_get_errors, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
