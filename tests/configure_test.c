/* neap_configure, and the three options that it can change. */
#include "collector/collector.h"
#include "tests/support/waiting.h"

#include <errno.h>

static void configure(fixture *f, const char *options) {
  neap_error error;
  if (!neap_configure(f->heap, options, &error))
    fail_msg("%s", error.message);
}

static void assert_settings(const fixture *f, uint64_t limit, uint64_t growth, uint64_t min_heap) {
  const np_pacer_settings *settings = &f->heap->collector->ledger.pacer.settings;
  assert_int_equal(stats_of(f).limit_bytes, limit);
  assert_int_equal(settings->growth_percent, growth);
  assert_int_equal(settings->min_heap, min_heap);
}

static void only_what_is_named_changes_however_it_is_typed(void **state) {
  fixture *f = *state;
  static const struct {
    const char *text;
    uint64_t limit, growth, min_heap;
  } cases[] = {
      {NULL, 64 * MIB, 70, MIB},
      {"", 64 * MIB, 70, MIB},
      {" , ,\n", 64 * MIB, 70, MIB},
      {"heap-limit=32M", 32 * MIB, 70, MIB},
      {"heap-growth=200", 32 * MIB, 200, MIB},
      {"min-heap=0", 32 * MIB, 200, 0},
      {"\xef\xbb\xbf Heap-Limit = 0.125 GiB ,\tHEAP-GROWTH= 5 %,,min-heap =512kb,\r\n", 128 * MIB,
       5, 512 * KIB},
      {"min-heap=1M,min-heap=2M", 128 * MIB, 5, 2 * MIB},
  };
  for (size_t i = 0; i < LENGTH(cases); i++) {
    configure(f, cases[i].text);
    assert_settings(f, cases[i].limit, cases[i].growth, cases[i].min_heap);
  }
}

static void one_bad_option_changes_nothing(void **state) {
  fixture *f = *state;
  static const struct {
    const char *text, *reason;
    int code;
  } cases[] = {
      {"heap-limit=32M,min-heap=lots", "min-heap in neap_configure takes a size", EINVAL},
      {"min-heap=-1", "not \"-1\"", EINVAL},
      {"min-heap=17T", "from 0 to 16T", EINVAL},
      {"min-heap", "min-heap", EINVAL},
      {"min-heap=auto", "not \"auto\"", EINVAL},
      {"heap-growth=4,min-heap=2M", "from 5 to 1000", EINVAL},
      {"heap-limit=0", "from 1M", EINVAL},
      {"heap-limit=32M;min-heap=2M", "heap-limit", EINVAL},
      {"heap-growth=80,minheap=2M", "unknown option \"minheap\"", EINVAL},
      {"heap-growth=80,verify=on", "verify is fixed once the heap is made", EINVAL},
      {"heap-growth=80,min-heap=2M,heap-limit=1T", "address space", ENOMEM},
  };
  for (size_t i = 0; i < LENGTH(cases); i++) {
    neap_error error = {0};
    assert_false(neap_configure(f->heap, cases[i].text, &error));
    assert_int_equal(error.code, cases[i].code);
    assert_contains(error.message, cases[i].reason);
    assert_false(neap_configure(f->heap, cases[i].text, NULL));
    assert_settings(f, 64 * MIB, 70, MIB);
  }
}

static bool fits(fixture *f, size_t bytes) {
  return neap_alloc_array(f->mutator, f->bytes_type, bytes) != NULL;
}

static void a_new_limit_holds_from_the_next_allocation(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, 6 * MIB);
  assert_false(fits(f, 4 * MIB));
  configure(f, "heap-limit=16M");
  assert_true(fits(f, 4 * MIB));
  configure(f, "heap-limit=2M"); /* less than is alive */
  assert_false(fits(f, MIB));
  f->roots[0] = NULL;
  assert_true(fits(f, MIB));
  assert_at_most(stats_of(f).committed_bytes, 2 * MIB);
  configure(f, "heap-limit=auto");
  assert_true(fits(f, 32 * MIB));
}

static void raise_limit(neap_mutator *mutator, size_t bytes, void *heap) {
  (void)mutator, (void)bytes;
  neap_configure(heap, "heap-limit=16M", NULL);
}

static void the_callback_for_the_limit_may_raise_it(void **state) {
  fixture *f = *state;
  neap_on_limit(f->heap, raise_limit, f->heap);
  f->roots[0] = new_bytes(f, 6 * MIB);
  assert_true(fits(f, 4 * MIB));
}

/* Returns the count of collections before the churn. */
static uint64_t collect_and_churn(fixture *f, size_t bytes) {
  collect(f, NEAP_FULL);
  uint64_t before = collections(f);
  for (size_t left = bytes / KIB; left > 0; left--)
    new_bytes(f, KIB);
  return before;
}

static uint64_t collections_during_churn(fixture *f, size_t bytes) {
  uint64_t before = collect_and_churn(f, bytes);
  return collections(f) - before;
}

/* The collection may still be under way when the churn ends. */
static void assert_churn_is_collected(fixture *f, size_t bytes) {
  uint64_t before = collect_and_churn(f, bytes);
  AWAIT(f->mutator, collections(f) > before);
}

static void nothing_is_collected_below_the_minimum_heap(void **state) {
  fixture *f = *state;
  assert_int_equal(collections_during_churn(f, 28 * MIB), 0);
  assert_churn_is_collected(f, 96 * MIB);
  configure(f, "min-heap=0");
  assert_churn_is_collected(f, 28 * MIB);
  configure(f, "min-heap=32M");
  assert_int_equal(collections_during_churn(f, 28 * MIB), 0);
}

static void the_limit_comes_before_the_minimum_heap(void **state) {
  fixture *f = *state;
  assert_at_least(collections_during_churn(f, 32 * MIB), 3);
  assert_at_most(stats_of(f).committed_bytes, 8 * MIB);
}

static void more_growth_means_fewer_collections(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, 16 * MIB);
  configure(f, "heap-growth=5");
  assert_at_least(collections_during_churn(f, 48 * MIB), 2);
  configure(f, "heap-growth=1000");
  assert_int_equal(collections_during_churn(f, 48 * MIB), 0);
}

static void *keep_changing(void *data) {
  worker *self = data;
  static const char *const texts[] = {"heap-limit=16M,min-heap=0", "heap-growth=5",
                                      "heap-limit=64M,min-heap=8M,heap-growth=300"};
  for (size_t turn = 0; !self->stop; turn++) {
    if (!neap_configure(self->f->heap, texts[turn % LENGTH(texts)], NULL))
      return NULL;
    relax(NULL);
  }
  return self;
}

static void any_thread_may_configure_while_the_program_runs(void **state) {
  fixture *f = *state;
  worker changer = {.f = f};
  changer.thread = thread_start(keep_changing, &changer);
  grow(f, 0, 10000);
  churn_through(f, 5);
  changer.stop = true;
  assert_non_null(thread_join(f->mutator, changer.thread));
  assert_true(list_is_intact(f->roots[0], 10000));
}

#define AT_FIRST "heap-limit=64M,heap-growth=70,min-heap=1M"

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(only_what_is_named_changes_however_it_is_typed, AT_FIRST),
      WITH(one_bad_option_changes_nothing, AT_FIRST),
      BOTH_WAYS(a_new_limit_holds_from_the_next_allocation, "heap-limit=8M"),
      BOTH_WAYS(the_callback_for_the_limit_may_raise_it, "heap-limit=8M"),
      BOTH_WAYS(nothing_is_collected_below_the_minimum_heap, "min-heap=32M,reducer=off"),
      WITH(nothing_is_collected_below_the_minimum_heap,
           "min-heap=32M,reducer=off,generational=off"),
      BOTH_WAYS(the_limit_comes_before_the_minimum_heap, "heap-limit=8M,min-heap=1G"),
      WITH(more_growth_means_fewer_collections, "concurrent=off,generational=off"),
      BOTH_WAYS(any_thread_may_configure_while_the_program_runs, "heap-limit=64M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
