/* The counters: what they count, who may read them, and when they are reproducible. */
#include "tests/support/waiting.h"
#include "tsan/support/random.h"

#include <math.h>
#include <string.h>

static void a_new_heap_has_counted_nothing(void **state) {
  fixture *f = *state;
  neap_stats stats = stats_of(f);
  stats.limit_bytes = 0;
  assert_true(all_bytes_are(&stats, sizeof stats, 0));
  assert_int_equal(neap_pause_percentile(f->heap, 99), 0);
}

static void collections_are_counted_by_kind(void **state) {
  fixture *f = *state;
  collect_both(f);
  collect_both(f);
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  assert_int_equal(stats.eden_collections, 2);
  assert_int_equal(stats.full_collections, 3);
  assert_int_equal(stats.reducing_collections, 1);
  assert_at_least(stats.pause_count, 5);
}

static void durations_agree_with_each_other(void **state) {
  fixture *f = *state;
  churn_through(f, 20);
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  assert_in_range(stats.pause_total_ns, stats.pause_max_ns, stats.pause_count * stats.pause_max_ns);
  assert_in_range(stats.stall_total_ns, stats.stall_max_ns, stats.stall_count * stats.stall_max_ns);
  assert_at_least(stats.stall_count, 1);
  uint64_t previous = 1;
  for (int percent = 0; percent <= 100; percent++) {
    uint64_t length = neap_pause_percentile(f->heap, percent);
    assert_in_range(length, previous, stats.pause_max_ns);
    previous = length;
  }
  assert_int_equal(previous, stats.pause_max_ns);
  static const double nonsense[] = {-5, 1000, INFINITY, NAN};
  for (size_t i = 0; i < LENGTH(nonsense); i++)
    assert_in_range(neap_pause_percentile(f->heap, nonsense[i]), 1, stats.pause_max_ns);
}

static void a_struct_of_another_version_is_filled_exactly(void **state) {
  fixture *f = *state;
  collect(f, NEAP_EDEN);
  neap_stats stats[2];
  size_t older = offsetof(neap_stats, promoted_bytes);
  memset(stats, 0xee, sizeof stats);
  neap_stats_read_sized(f->heap, stats, older);
  assert_int_equal(stats[0].eden_collections, 1);
  assert_true(all_bytes_are(&stats[0].promoted_bytes, sizeof stats - older, 0xee));
  neap_stats_read_sized(f->heap, stats, sizeof stats);
  assert_true(all_bytes_are(&stats[1], sizeof stats[1], 0));
}

static void *watch_totals_grow(void *data) {
  const fixture *f = data;
  neap_stats last = {0};
  while (last.eden_collections + last.full_collections < 20) {
    neap_stats now = stats_of(f);
    if (now.allocated_bytes < last.allocated_bytes || now.freed_bytes < last.freed_bytes ||
        now.released_bytes < last.released_bytes || now.pause_count < last.pause_count ||
        now.committed_bytes > now.limit_bytes || now.pooled_bytes > now.limit_bytes ||
        now.retained_bytes > now.limit_bytes || now.unswept_bytes > now.limit_bytes)
      return NULL;
    last = now;
  }
  return data;
}

static void an_unattached_thread_sees_sane_figures_throughout(void **state) {
  fixture *f = *state;
  pthread_t monitor = thread_start(watch_totals_grow, f);
  UNTIL(collections(f) >= 20) {
    assert_true(make_garbage(f->mutator, f->mortal_type, 1000));
    new_bytes(f, 200 * KIB);
  }
  assert_non_null(thread_join(f->mutator, monitor));
}

static uint64_t digest_of_counters(const fixture *f, uint64_t digest) {
  neap_stats stats = stats_of(f);
  stats.pause_total_ns = stats.pause_max_ns = stats.stall_total_ns = stats.stall_max_ns = 0;
  uint64_t words[sizeof stats / 8];
  memcpy(words, &stats, sizeof stats);
  for (size_t i = 0; i < LENGTH(words); i++)
    digest = scramble(digest ^ words[i]);
  return scramble(digest ^ f->deaths);
}

static void *random_object(fixture *f, uint64_t *random) {
  if (one_in(random, 3000))
    return new_bytes(f, random_below(random, MIB));
  if (one_in(random, 50))
    return neap_weak_new(f->mutator, new_mortal(f, UINT64_MAX));
  return new_vector(f, random_below(random, 60));
}

/* Returns a digest of the counters all along the way. */
static uint64_t run_seeded_program(const char *options, uint64_t random, bool dawdle) {
  enum { SLOTS = 30000 };
  fixture *f = fixture_open(options);
  void **table = f->roots[0] = new_vector(f, SLOTS);
  uint64_t digest = 0;
  for (size_t step = 0; step < 300000; step++) {
    void *object = random_object(f, &random);
    if (one_in(&random, 3))
      neap_store(f->mutator, &table[random_below(&random, SLOTS)], object);
    if (step % 1000 == 0) {
      digest = digest_of_counters(f, digest);
      if (dawdle)
        relax(NULL);
    }
  }
  assert_at_least(collections(f), 3);
  fixture_close(f);
  return digest;
}

static void counters_repeat_without_concurrency(void **state) {
  (void)state;
  static const char *const modes[] = {"concurrent=off", "concurrent=off,heap-limit=40M"};
  for (size_t i = 0; i < LENGTH(modes); i++) {
    uint64_t first = run_seeded_program(modes[i], 1, false);
    assert_int_equal(run_seeded_program(modes[i], 1, true), first);
    assert_int_not_equal(run_seeded_program(modes[i], 2, false), first);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(a_new_heap_has_counted_nothing, ""),
      BOTH_WAYS(collections_are_counted_by_kind, "reducer=off"),
      BOTH_WAYS(durations_agree_with_each_other, "reducer=off"),
      WITH(a_struct_of_another_version_is_filled_exactly, ""),
      BOTH_WAYS(an_unattached_thread_sees_sane_figures_throughout, ""),
      cmocka_unit_test(counters_repeat_without_concurrency),
  };
  return RUN_SUITE(tests, argc, argv);
}
