/* The arithmetic of worst_10ms_share, on a clock that the test sets. */
#include "audit/bench/worker/recorder.h"

#include "audit/bench/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const uint64_t start_ns = 5 * SECOND;
static uint64_t clock_reading_ns;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
  (void)clock;
  *time = (struct timespec){(time_t)(clock_reading_ns / SECOND), (long)(clock_reading_ns % SECOND)};
  return 0;
}

static int start(void **state) {
  (void)state;
  clock_reading_ns = start_ns;
  recorder_start();
  return 0;
}

static uint64_t at(int64_t microseconds) {
  return (uint64_t)((int64_t)start_ns + microseconds * 1000);
}

static void paused(int64_t from_us, int64_t to_us) {
  recorder_add_interruption(INTERRUPTION_PAUSE, at(from_us), at(to_us), 99);
}

static void stalled(int32_t thread, int64_t from_us, int64_t to_us) {
  recorder_add_interruption(INTERRUPTION_STALL, at(from_us), at(to_us), thread);
}

/* Stops the run, and returns what the worst-off thread kept of its worst 10,000 microseconds. */
static uint64_t microseconds_left(int64_t stop_us) {
  clock_reading_ns = at(stop_us);
  recorder_stop();
  return (uint64_t)(recorder_worst_share(10 * MILLISECOND) * 10000 + 0.5);
}

static void an_undisturbed_run_keeps_everything(void **state) {
  (void)state;
  assert_int_equal(microseconds_left(50000), 10000);
}

static void a_window_may_begin_anywhere_and_cut_a_stall(void **state) {
  (void)state;
  paused(7123, 9123);
  stalled(1, 16000, 17900);
  assert_int_equal(microseconds_left(50000), 10000 - 2000 - 1123);
}

static void overlaps_count_once_in_any_order(void **state) {
  (void)state;
  stalled(1, 2000, 3000);
  stalled(1, 1000, 4000);
  stalled(1, 30000, 30001);
  paused(3500, 5000);
  assert_int_equal(microseconds_left(50000), 6000);
}

static void a_thread_suffers_every_pause_but_only_its_own_stalls(void **state) {
  (void)state;
  stalled(1, 0, 2000);
  stalled(2, 2000, 5000);
  stalled(3, 5000, 6000);
  paused(8000, 9000);
  assert_int_equal(microseconds_left(50000), 6000);
}

static void a_long_stall_leaves_nothing(void **state) {
  (void)state;
  stalled(1, 1000, 12000);
  assert_int_equal(microseconds_left(50000), 0);
}

static void only_the_measured_part_counts(void **state) {
  (void)state;
  paused(-30000, -10000);
  paused(-9000, 2000);
  stalled(1, 9000, 40000);
  assert_int_equal(microseconds_left(10000), 7000);
}

static void a_short_run_is_its_own_window(void **state) {
  (void)state;
  paused(1000, 2000);
  assert_int_equal(microseconds_left(4000), 7500);
}

static void interruptions_beyond_the_printed_list_count(void **state) {
  (void)state;
  for (int64_t i = 0; i < 100000; i++)
    stalled(1, i * 100, i * 100 + (i < 99000 ? 10 : 30));
  assert_int_equal(microseconds_left(10000000), 7000);
  json_t *detail = recorder_detail();
  assert_int_equal(json_array_size(json_object_get(detail, "stalls")), 65536);
  json_decref(detail);
}

static void recording_takes_no_memory(void **state) {
  (void)state;
  uint64_t before = rss_bytes();
  for (int64_t i = 0; i < 500000; i++)
    stalled(1, i, i + 1);
  assert_in_range(rss_growth_bytes(before), 0, 1000000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(recording_takes_no_memory, start),
      cmocka_unit_test_setup(an_undisturbed_run_keeps_everything, start),
      cmocka_unit_test_setup(a_window_may_begin_anywhere_and_cut_a_stall, start),
      cmocka_unit_test_setup(overlaps_count_once_in_any_order, start),
      cmocka_unit_test_setup(a_thread_suffers_every_pause_but_only_its_own_stalls, start),
      cmocka_unit_test_setup(a_long_stall_leaves_nothing, start),
      cmocka_unit_test_setup(only_the_measured_part_counts, start),
      cmocka_unit_test_setup(a_short_run_is_its_own_window, start),
      cmocka_unit_test_setup(interruptions_beyond_the_printed_list_count, start),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
