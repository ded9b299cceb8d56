/* A heap follows its container's limits. tests/cgroup_test.c has the reading of them. */
/* wraps: np_cgroup_read np_cpu_count */
#include "runtime/os/cgroup.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

static _Atomic uint64_t memory_max, memory_high, cpus;
static _Atomic bool unreadable;

bool __wrap_np_cgroup_read(const char *root, np_cgroup_limits *limits);
bool __wrap_np_cgroup_read(const char *root, np_cgroup_limits *limits) {
  (void)root;
  if (unreadable)
    return false;
  *limits = (np_cgroup_limits){memory_max, memory_high, cpus};
  return true;
}

unsigned __wrap_np_cpu_count(void);
unsigned __wrap_np_cpu_count(void) {
  return 64;
}

static fixture *open_in(uint64_t max, uint64_t high, uint64_t quota, const char *options) {
  if (is_emulated())
    skip(); /* the fixture sets a limit there */
  memory_max = max;
  memory_high = high;
  cpus = quota;
  unreadable = false;
  return fixture_open(options);
}

static size_t bytes_that_fit(fixture *f, size_t most) {
  return list_grow(f->mutator, f->node_type, &f->roots[0], most / sizeof(node)) * sizeof(node);
}

static void a_lowered_limit_is_found_as_the_heap_grows(void **state) {
  fixture *f = open_in(4 * GIB, NP_UNLIMITED, NP_UNLIMITED, *state);
  memory_max = 64 * MIB;
  assert_in_range(bytes_that_fit(f, 256 * MIB), 48 * MIB, 64 * MIB);
  fixture_close(f);
}

static void a_raised_limit_is_found_before_allocation_fails(void **state) {
  fixture *f = open_in(16 * MIB, NP_UNLIMITED, NP_UNLIMITED, *state);
  assert_at_most(bytes_that_fit(f, 64 * MIB), 16 * MIB);
  memory_max = 128 * MIB;
  assert_int_equal(bytes_that_fit(f, 64 * MIB), 64 * MIB);
  memory_max = GIB;
  new_bytes(f, 500 * MIB);
  fixture_close(f);
}

static void a_steady_heap_finds_a_change_too(void **state) {
  fixture *f = open_in(4 * GIB, NP_UNLIMITED, NP_UNLIMITED, *state);
  churn_through(f, 20);
  memory_max = 100 * MIB;
  UNTIL(stats_of(f).limit_bytes == 85 * MIB) {
    churn(f, MIB);
  }
  unreadable = true;
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).limit_bytes, 85 * MIB);
  fixture_close(f);
}

static void the_soft_limit_binds_garbage_but_not_live_data(void **state) {
  enum { COUNT = 30 * KIB };
  fixture *f = open_in(100 * MIB, 40 * MIB, NP_UNLIMITED, *state);
  void **table = f->roots[1] = new_vector(f, COUNT);
  for (size_t i = 0; i < 4 * COUNT; i++) {
    neap_store(f->mutator, &table[i % COUNT], new_bytes(f, KIB));
    if (i % KIB == 0)
      assert_at_most(stats_of(f).committed_bytes, 40 * MIB);
  }
  f->roots[1] = NULL;
  assert_in_range(bytes_that_fit(f, 256 * MIB), 80 * MIB, 85 * MIB);
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).limit_bytes, 34 * MIB);
  fixture_close(f);
}

static void an_explicit_limit_stands(void **state) {
  (void)state;
  fixture *f = open_in(16 * MIB, 16 * MIB, NP_UNLIMITED, "heap-limit=64M");
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).limit_bytes, 64 * MIB);
  fixture_close(f);
}

static void markers_follow_the_quota(void **state) {
  (void)state;
  enum { LISTS = 2000 };
  fixture *f = open_in(NP_UNLIMITED, NP_UNLIMITED, 1, "");
  void **lists = f->roots[1] = new_vector(f, LISTS);
  for (size_t i = 0; i < LISTS; i++) {
    f->roots[0] = NULL;
    grow(f, 0, 200);
    neap_store(f->mutator, &lists[i], f->roots[0]);
  }
  collect(f, NEAP_FULL);
  assert_int_equal(threads_named("neap-marker"), 0);
  cpus = 8;
  UNTIL(threads_named("neap-marker") > 0) {
    collect(f, NEAP_REDUCE);
  }
  fixture_close(f);
}

#define IN_BOTH_MODES(test)                                                                        \
  cmocka_unit_test_prestate(test, NULL), cmocka_unit_test_prestate(test, stopping)

int main(int argc, char **argv) {
  static char stopping[] = "concurrent=off";
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(markers_follow_the_quota),
      IN_BOTH_MODES(a_lowered_limit_is_found_as_the_heap_grows),
      IN_BOTH_MODES(a_raised_limit_is_found_before_allocation_fails),
      IN_BOTH_MODES(a_steady_heap_finds_a_change_too),
      IN_BOTH_MODES(the_soft_limit_binds_garbage_but_not_live_data),
      cmocka_unit_test(an_explicit_limit_stands),
  };
  return RUN_SUITE(tests, argc, argv);
}
