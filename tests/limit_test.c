/* The heap limit: most of it is usable, NULL comes promptly past it, and the heap recovers. */
#include "runtime/os/cgroup.h"
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <sys/resource.h>

#define LIMIT (32 * MIB)
#define LIMITED "heap-limit=32M"

static size_t fill(fixture *f) {
  return list_grow(f->mutator, f->node_type, &f->roots[0], SIZE_MAX);
}

static void most_of_the_limit_can_be_live_again_and_again(void **state) {
  fixture *f = *state;
  for (size_t round = 0; round < 2; round++) {
    size_t count = fill(f);
    assert_in_range(count * sizeof(node), LIMIT * 85 / 100, LIMIT);
    AWAIT_STAT(f, committed_bytes, 0, LIMIT);
    assert_true(list_is_intact(f->roots[0], count));
    f->roots[0] = NULL;
    assert_non_null(new_bytes(f, LIMIT / 2)); /* no neap_collect is needed */
  }
}

static void a_full_heap_gives_null_instead_of_thrashing(void **state) {
  fixture *f = *state;
  while (list_grow(f->mutator, f->node_type, &f->roots[0], 1) == 1 &&
         make_garbage(f->mutator, f->node_type, 3))
    continue;
  assert_at_least(stats_of(f).live_bytes, LIMIT * 85 / 100);
  assert_at_most(stats_of(f).full_collections, 60);
  uint64_t before = collections(f);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, LIMIT / 4));
  assert_in_range(collections(f) - before, 1, 4);
}

static void every_kind_of_allocation_fails_cleanly(void **state) {
  fixture *f = *state;
  size_t count = fill(f);
  static char stack[KIB];
  assert_null(neap_weak_new(f->mutator, f->roots[0]));
  assert_null(neap_ephemeron_new(f->mutator, f->roots[0], f->roots[0]));
  assert_null(neap_stack_new(f->mutator, 10));
  assert_null(neap_coroutine_new(f->mutator, stack, sizeof stack, f->roots[0], NULL));
  assert_true(list_is_intact(f->roots[0], count));
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, 0);
}

static bool churn_beside_live_data(worker *self) {
  return make_garbage(self->mutator, self->index % 2 ? self->f->mortal_type : self->f->node_type,
                      LIMIT / sizeof(node));
}

static void garbage_alone_never_causes_null(void **state) {
  fixture *f = *state;
  grow(f, 0, LIMIT * 3 / 4 / sizeof(node));
  worker workers[4];
  workers_start(f, workers, LENGTH(workers), churn_beside_live_data, NULL);
  workers_join(workers, LENGTH(workers));
  AWAIT_STAT(f, committed_bytes, 0, LIMIT);
}

static void empty_blocks_of_other_types_are_given_up_first(void **state) {
  fixture *f = *state;
  grow(f, 0, LIMIT * 3 / 4 / sizeof(node));
  f->roots[0] = NULL;
  assert_non_null(new_bytes(f, LIMIT * 3 / 4));
}

static void the_smallest_limit_is_usable(void **state) {
  fixture *f = *state;
  grow(f, 0, 1000);
  churn(f, 8 * MIB);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, 2 * MIB));
  assert_true(list_is_intact(f->roots[0], 1000));
}

typedef struct {
  neap_handle *entry;
  size_t calls, bytes;
  neap_mutator *mutator;
} cache;

static void shed_cache(neap_mutator *mutator, size_t bytes, void *data) {
  cache *held = data;
  if (held->entry)
    neap_handle_free(mutator, held->entry);
  *held = (cache){NULL, held->calls + 1, bytes, mutator};
}

static void the_callback_sheds_caches_before_null(void **state) {
  fixture *f = *state;
  cache held = {.entry = neap_handle_new(f->mutator, new_bytes(f, LIMIT * 2 / 3))};
  neap_on_limit(f->heap, shed_cache, &held);
  churn(f, LIMIT);
  assert_int_equal(held.calls, 0);
  f->roots[0] = new_bytes(f, LIMIT * 2 / 3);
  assert_int_equal(held.calls, 1);
  assert_at_least(held.bytes, LIMIT * 2 / 3);
  assert_ptr_equal(held.mutator, f->mutator);

  assert_null(neap_alloc_array(f->mutator, f->bytes_type, LIMIT * 2 / 3));
  assert_in_range(held.calls, 2, 5);
  held.calls = 0;
  neap_on_limit(f->heap, NULL, NULL);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, LIMIT * 2 / 3));
  assert_int_equal(held.calls, 0);
}

static void allocate_while_shedding(neap_mutator *mutator, size_t bytes, void *data) {
  fixture *f = data;
  f->roots[1] = neap_alloc_array(mutator, f->bytes_type, bytes) ? NULL : f;
}

static void a_callback_that_allocates_is_not_called_within_itself(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, LIMIT * 2 / 3);
  neap_on_limit(f->heap, allocate_while_shedding, f);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, LIMIT * 2 / 3));
  assert_ptr_equal(f->roots[1], f);
}

static void the_default_is_within_the_machine_and_the_cgroup(void **state) {
  (void)state;
  fixture *f = fixture_open_with(NULL);
  uint64_t limit = stats_of(f).limit_bytes;
  fixture_close(f);
  uint64_t physical = np_physical_memory();
  np_cgroup_limits container = {NP_UNLIMITED, NP_UNLIMITED, NP_UNLIMITED};
  np_cgroup_read("", &container);
  uint64_t cgroup =
      container.memory_max < container.memory_high ? container.memory_max : container.memory_high;
  uint64_t available = cgroup < physical ? cgroup : physical;
  assert_in_range(limit, available / 2, available);
}

static void run_in_little_address_space(void *options) {
  rlim_t room = address_space_bytes() + 400 * MIB;
  assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){room, room}), 0);
  fixture *f = fixture_open(options);
  grow(f, 0, 16 * MIB / sizeof(node));
  churn(f, 500 * MIB);
  assert_true(list_is_intact(f->roots[0], 16 * MIB / sizeof(node)));
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, room));
  fixture_close(f);
}

static void the_heap_starts_under_ulimit_v(void **state) {
  (void)state;
  skip_if_instrumented();
  assert_child_succeeds(run_in_little_address_space, NULL);
  assert_child_succeeds(run_in_little_address_space, (char[]){"heap-limit=100G"});
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(most_of_the_limit_can_be_live_again_and_again, LIMITED),
      WITH(most_of_the_limit_can_be_live_again_and_again, LIMITED ",memory-saver=on"),
      BOTH_WAYS(a_full_heap_gives_null_instead_of_thrashing, LIMITED),
      BOTH_WAYS(every_kind_of_allocation_fails_cleanly, LIMITED),
      BOTH_WAYS(garbage_alone_never_causes_null, LIMITED),
      BOTH_WAYS(empty_blocks_of_other_types_are_given_up_first, LIMITED ",retain-blocks=4096"),
      WITH(empty_blocks_of_other_types_are_given_up_first, LIMITED ",return-blocks=off"),
      BOTH_WAYS(the_smallest_limit_is_usable, "heap-limit=1M"),
      BOTH_WAYS(the_callback_sheds_caches_before_null, LIMITED),
      WITH(a_callback_that_allocates_is_not_called_within_itself, LIMITED),
      cmocka_unit_test(the_default_is_within_the_machine_and_the_cgroup),
      cmocka_unit_test(the_heap_starts_under_ulimit_v),
  };
  return RUN_SUITE(tests, argc, argv);
}
