/* Reducing collections on a real heap. Their timing is tested by simulation. */
/* wraps: pthread_cond_wait */
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#define BURST (64 * MIB)

static void drop_a_burst(fixture *f) {
  grow(f, 0, BURST / sizeof(node));
  f->roots[0] = NULL;
}

static void a_blocked_program_shrinks_unasked_after_each_burst(void **state) {
  fixture *f = *state;
  for (uint64_t burst = 1; burst <= 2; burst++) {
    drop_a_burst(f);
    AWAIT_STAT(f, committed_bytes, 0, 0);
    AWAIT_STAT(f, reducing_collections, burst, UINT64_MAX);
  }
}

static void a_trickle_with_full_collections_is_idle_too(void **state) {
  fixture *f = *state;
  drop_a_burst(f);
  uint64_t before = stats_of(f).reducing_collections;
  size_t turn = 0;
  UNTIL(stats_of(f).reducing_collections > before) {
    churn(f, 64);
    if (turn++ % 1000 == 0)
      collect(f, NEAP_FULL);
    relax(f->mutator);
  }
  AWAIT_STAT(f, committed_bytes, 0, MIB);
}

static void *press(void *heap) {
  neap_memory_pressure(heap);
  return NULL;
}

static void pressure_from_any_thread_reduces(void **state) {
  fixture *f = *state;
  drop_a_burst(f);
  thread_join(f->mutator, thread_start(press, f->heap));
  AWAIT(f->mutator, stats_of(f).reducing_collections == 1 && stats_of(f).committed_bytes == 0);
}

static void sparse_blocks_give_back_their_free_pages(void **state) {
  fixture *f = *state;
  enum { SURVIVORS = 500 };
  size_t page = (size_t)getpagesize();
  for (size_t i = 0; i < SURVIVORS; i++) {
    grow(f, 0, 1);
    list_grow(f->mutator, f->node_type, &f->roots[1], 64 * KIB / sizeof(node) + i % 100);
  }
  f->roots[1] = NULL;
  collect(f, NEAP_REDUCE);
  assert_in_range(stats_of(f).committed_bytes, SURVIVORS * sizeof(node), SURVIVORS * page);
  assert_true(list_is_intact(f->roots[0], SURVIVORS));

  grow(f, 1, SURVIVORS * KIB); /* into the pages that were released */
  collect(f, NEAP_REDUCE);
  assert_at_least(stats_of(f).committed_bytes, stats_of(f).live_bytes);
  assert_true(list_is_intact(f->roots[1], SURVIVORS * KIB));
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static void cells_that_straddle_pages_are_kept_whole(void **state) {
  fixture *f = *state;
  enum { COUNT = 1100, BYTES = 3000 };
  void **kept = f->roots[0] = new_vector(f, COUNT);
  for (size_t i = 0; i < COUNT; i++)
    neap_store(f->mutator, &kept[i], memset(new_bytes(f, BYTES), 1, BYTES));
  for (size_t i = 0; i < COUNT; i++)
    if (i % 11 != 0)
      neap_store(f->mutator, &kept[i], NULL);
  collect(f, NEAP_REDUCE);
  for (size_t i = 0; i < COUNT; i++)
    assert_true(i % 11 ? all_bytes_are(new_bytes(f, BYTES), BYTES, 0)
                       : all_bytes_are(kept[i], BYTES, 1));
}

static void *sleep_for(void *milliseconds) {
  poll(NULL, 0, *(int *)milliseconds);
  return NULL;
}

static void an_event_loop_reduces_through_idle_calls(void **state) {
  fixture *f = *state;
  drop_a_burst(f);
  UNTIL(stats_of(f).reducing_collections > 0) {
    int timeout = neap_idle(f->mutator);
    if (stats_of(f).reducing_collections == 0) {
      assert_true(timeout >= 0);
      neap_blocking(f->mutator, sleep_for, &timeout);
    }
  }
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static void idle_calls_are_not_needed_without_a_reducer(void **state) {
  fixture *f = *state;
  grow(f, 0, 100000);
  assert_int_equal(neap_idle(f->mutator), -1);
}

static void count_surveys(const neap_event *event, void *count) {
  if (event->kind == NEAP_EVENT_PAUSE && strcmp(event->detail, "survey") == 0)
    ++*(_Atomic size_t *)count;
}

static void fire_timer(fixture *f) {
  neap_idle(f->mutator);
  neap_blocking(f->mutator, sleep_for, &(int){10});
}

static void a_timer_brings_no_collection_until_data_is_dropped(void **state) {
  fixture *f = *state;
  static _Atomic size_t surveys;
  surveys = 0;
  assert_true(neap_subscribe(f->heap, count_surveys, &surveys));
  neap_handle *handle = neap_handle_new(f->mutator, new_mortal(f, 0));
  collect(f, NEAP_REDUCE);
  uint64_t before = collections(f);
  UNTIL(surveys >= 2 || collections(f) > before) {
    fire_timer(f);
  }
  assert_int_equal(collections(f), before);
  neap_handle_free(f->mutator, handle);
  UNTIL(f->deaths == 1) {
    fire_timer(f);
  }
}

/* It allocates nothing, so the pacer never wants a collection. */
static void a_computing_program_has_its_old_garbage_found(void **state) {
  fixture *f = *state;
  f->roots[0] = new_mortal(f, 0);
  collect(f, NEAP_FULL);
  f->roots[0] = NULL;
  UNTIL(f->deaths == 1) {
    neap_safepoint(f->mutator);
  }
}

static _Atomic size_t waits_without_deadline;

int __real_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  waits_without_deadline++;
  int result = __real_pthread_cond_wait(condition, mutex);
  waits_without_deadline--;
  return result;
}

static void *await_dormancy(void *data) {
  const fixture *f = data;
  uint64_t ids[16];
  AWAIT(NULL, stats_of(f).committed_bytes < MIB &&
                  waits_without_deadline == library_thread_fields("Pid", 10, ids, LENGTH(ids)));
  return NULL;
}

/* Once every thread waits with no deadline, only the program can wake one. */
static void the_library_sleeps_until_a_mutator_runs_again(void **state) {
  fixture *f = *state;
  grow(f, 1, 10);
  f->roots[2] = new_mortal(f, 0);
  drop_a_burst(f);
  neap_blocking(f->mutator, await_dormancy, f);
  assert_at_least(stats_of(f).reducing_collections, 1);

  f->roots[2] = NULL; /* dropped late, with no allocation: this is for the watchdog to find */
  AWAIT_STAT(f, live_bytes, 0, 10 * sizeof(node));
  AWAIT(f->mutator, f->deaths == 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_blocked_program_shrinks_unasked_after_each_burst, ""),
      WITH(a_trickle_with_full_collections_is_idle_too, ""),
      BOTH_WAYS(pressure_from_any_thread_reduces, "reducer=off"),
      BOTH_WAYS(sparse_blocks_give_back_their_free_pages, ""),
      WITH(sparse_blocks_give_back_their_free_pages, "verify=on"),
      BOTH_WAYS(cells_that_straddle_pages_are_kept_whole, ""),
      WITH(an_event_loop_reduces_through_idle_calls, "concurrent=off"),
      WITH(idle_calls_are_not_needed_without_a_reducer, "concurrent=off,reducer=off"),
      BOTH_WAYS(a_timer_brings_no_collection_until_data_is_dropped, "memory-saver=on"),
      WITH(a_computing_program_has_its_old_garbage_found, "memory-saver=on"),
      WITH(the_library_sleeps_until_a_mutator_runs_again, "markers=3"),
  };
  return RUN_SUITE(tests, argc, argv);
}
