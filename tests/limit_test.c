/* The heap limit: most of it is usable, NULL comes promptly past it, and the heap recovers. */
#include "runtime/os/cgroup.h"
#include "runtime/os/memory.h"
#include "tests/support/child.h"
#include "tests/support/gauge.h"
#include "tests/support/process.h"
#include "tsan/support/random.h"

#include <sys/resource.h>

#define LIMIT (32 * MIB)
#define LIMITED "heap-limit=32M"
#define USABLE (LIMIT * 74 / 100) /* just under the share that is promised */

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

/* Most are just past a size at which objects are laid out another way. */
static const size_t awkward_sizes[] = {
    16,           72,           520,          4 * KIB + 8,   8 * KIB + 8, 11 * KIB,
    16 * KIB + 8, 32 * KIB + 8, 64 * KIB + 8, 256 * KIB + 8, MIB + 8,     5 * MIB + 8};

/* Fills a table with arrays of one size, then replaces as many at random. The table, the arrays and
 * the one being made come to at most `live_bytes`. False on NULL. */
static bool turn_over(fixture *f, neap_mutator *mutator, size_t root, size_t size,
                      size_t live_bytes) {
  size_t count = live_bytes / (size + sizeof(void *)) - 1;
  void **table = f->roots[root] = neap_alloc_array(mutator, f->vector_type, count);
  uint64_t random = size + root;
  for (size_t i = 0; table && i < 2 * count; i++) {
    void *array = neap_alloc_array(mutator, f->bytes_type, size);
    if (!array)
      return false;
    neap_store(mutator, &table[i < count ? i : random_below(&random, count)], array);
  }
  return table != NULL;
}

static void assert_usable_at(fixture *f, size_t size, size_t live_bytes) {
  if (!turn_over(f, f->mutator, 0, size, live_bytes))
    fail_msg("NULL for %zu bytes, with %zu live", size, (size_t)stats_of(f).live_bytes);
  f->roots[0] = NULL;
}

static void three_quarters_stay_usable_at_any_size(void **state) {
  for (size_t i = 0; i < LENGTH(awkward_sizes); i++)
    assert_usable_at(*state, awkward_sizes[i], USABLE);
}

/* Objects never move, so each survivor costs its page. Here there is one in every block. */
static void scattered_survivors_leave_room_for_other_sizes(void **state) {
  fixture *f = *state;
  enum { SPACING = 32 * KIB / sizeof(node), SURVIVORS = USABLE / sizeof(node) / SPACING };
  if (np_page_size() > 4 * KIB)
    skip();
  grow(f, 1, (size_t)SURVIVORS * SPACING);
  void **survivors = f->roots[2] = new_vector(f, SURVIVORS);
  for (node *at = f->roots[1], *next; at; at = next) {
    next = at->next;
    neap_store(f->mutator, &at->next, NULL);
    if (at->id % SPACING == 0)
      neap_store(f->mutator, &survivors[at->id / SPACING], at);
  }
  f->roots[1] = NULL;
  assert_usable_at(f, 48, USABLE);
  assert_usable_at(f, 32 * KIB + 8, USABLE);
  assert_usable_at(f, MIB + 8, USABLE);
  for (size_t i = 0; i < SURVIVORS; i++)
    assert_true(node_is(survivors[i], i * SPACING));
}

/* Each round drops every second array, and makes ones that fit in none of the new holes. */
static void holes_in_the_address_space_cause_no_null(void **state) {
  fixture *f = *state;
  enum { MOST_ARRAYS = 1024 };
  size_t **arrays = f->roots[0] = new_vector(f, MOST_ARRAYS); /* each starts with its size */
  size_t count = 0;
  size_t live = 0;
  for (size_t size = 64 * KIB; size <= LIMIT / 4; size *= 2) {
    for (size_t i = 0, seen = 0; i < count; i++)
      if (arrays[i] && seen++ % 2) {
        live -= *arrays[i];
        neap_store(f->mutator, &arrays[i], NULL);
      }
    for (; live + size <= USABLE; live += size) {
      size_t *array = new_bytes(f, size);
      *array = size;
      assert_at_most(count, MOST_ARRAYS - 1);
      neap_store(f->mutator, &arrays[count++], array);
    }
  }
}

enum { MANY_THREADS = 48, MANY_TYPES = 64, RIVALS = 6 };

typedef struct {
  const neap_type *types[MANY_TYPES];
  _Atomic size_t rounds_ended;
} catalogue;

/* Keeps the latest object of each type. No thread leaves while another has a round to go. */
static bool use_every_type(worker *self) {
  catalogue *shared = self->data;
  void **latest = (void **)self->f->roots[1] + self->index * MANY_TYPES;
  bool fitted = true;
  for (size_t round = 1; round <= 3; round++) {
    for (size_t i = 0; i < MANY_TYPES && fitted; i++) {
      void *object = neap_alloc(self->mutator, shared->types[i]);
      neap_store(self->mutator, &latest[i], object);
      fitted = object != NULL;
    }
    shared->rounds_ended++;
    AWAIT(self->mutator, shared->rounds_ended >= round * MANY_THREADS);
  }
  return fitted;
}

/* A block for each pair of them would come to three times the limit. */
static void many_threads_with_many_types_cause_no_null(void **state) {
  fixture *f = *state;
  catalogue shared = {.rounds_ended = 0};
  for (size_t i = 0; i < MANY_TYPES; i++)
    shared.types[i] = register_type(f, &(neap_type_info){.size = 16 * (1 + i % 8)});
  f->roots[0] = new_bytes(f, USABLE - MIB);
  f->roots[1] = new_vector(f, (size_t)MANY_THREADS * MANY_TYPES);
  worker workers[MANY_THREADS];
  workers_start(f, workers, MANY_THREADS, use_every_type, &shared);
  workers_finish(workers, MANY_THREADS);
}

static bool turn_over_a_share(worker *self) {
  static const size_t sizes[RIVALS] = {520,          8 * KIB + 8,   16 * KIB + 8,
                                       32 * KIB + 8, 256 * KIB + 8, MIB + 8};
  for (size_t round = 0; round < 8; round++) {
    self->f->roots[self->index] = NULL;
    if (!turn_over(self->f, self->mutator, self->index, sizes[self->index], USABLE / RIVALS))
      return false;
  }
  return true;
}

static void threads_at_the_limit_do_not_take_each_other_s_room(void **state) {
  worker workers[RIVALS];
  workers_start(*state, workers, RIVALS, turn_over_a_share, NULL);
  workers_finish(workers, RIVALS);
}

typedef struct {
  const neap_type *link_type;
  size_t size;
  _Atomic size_t bytes;
} leak;

static const neap_type *link_type(fixture *f) {
  return register_type(f, &(neap_type_info){.size = 8, .refs = 1, .element_size = 1});
}

/* Keeps every second object, so that each collection finds something to free. */
static void leak_until_null(leak *lost, neap_mutator *mutator, void **root) {
  void **link;
  for (size_t i = 0; (link = neap_alloc_array(mutator, lost->link_type, lost->size - 8)); i++)
    if (i % 2 == 0) {
      *link = *root;
      *root = link;
      lost->bytes += lost->size;
    }
}

static void a_leak_of_any_size_gets_null_after_few_collections(void **state) {
  fixture *f = *state;
  const neap_type *type = link_type(f);
  for (size_t i = 0; i < LENGTH(awkward_sizes); i++) {
    leak lost = {type, awkward_sizes[i], 0};
    uint64_t before = collections(f);
    leak_until_null(&lost, f->mutator, &f->roots[0]);
    assert_in_range(lost.bytes + lost.size, USABLE, LIMIT + lost.size);
    assert_at_most(collections(f) - before, 60);
    f->roots[0] = NULL;
  }
}

static bool leak_beside_others(worker *self) {
  leak *lost = self->data;
  leak_until_null(lost, self->mutator, &self->f->roots[self->index]);
  return lost->bytes >= USABLE;
}

static void threads_that_leak_together_all_get_null_and_none_early(void **state) {
  fixture *f = *state;
  leak lost = {link_type(f), 520, 0};
  worker workers[RIVALS];
  workers_start(f, workers, RIVALS, leak_beside_others, &lost);
  workers_finish(workers, RIVALS);
  assert_at_most(collections(f), 60 + 4 * RIVALS);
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
      BOTH_WAYS(three_quarters_stay_usable_at_any_size, LIMITED),
      BOTH_WAYS(scattered_survivors_leave_room_for_other_sizes, LIMITED),
      BOTH_WAYS(holes_in_the_address_space_cause_no_null, LIMITED),
      BOTH_WAYS(many_threads_with_many_types_cause_no_null, LIMITED),
      BOTH_WAYS(threads_at_the_limit_do_not_take_each_other_s_room, LIMITED),
      BOTH_WAYS(a_leak_of_any_size_gets_null_after_few_collections, LIMITED),
      BOTH_WAYS(threads_that_leak_together_all_get_null_and_none_early, LIMITED),
      BOTH_WAYS(the_callback_sheds_caches_before_null, LIMITED),
      WITH(a_callback_that_allocates_is_not_called_within_itself, LIMITED),
      cmocka_unit_test(the_default_is_within_the_machine_and_the_cgroup),
      cmocka_unit_test(the_heap_starts_under_ulimit_v),
  };
  return RUN_SUITE(tests, argc, argv);
}
