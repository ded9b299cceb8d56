/* A thread that will not stop is not waited for, as it may be waiting itself. One that only has no
 * processor is waited for, and not blamed. */
#include "runtime/heap/heap.h"
#include "runtime/heap/holdouts.h"
#include "runtime/os/clock.h"
#include "tests/support/child.h"
#include "tests/support/gauge.h"
#include "tests/support/process.h"

#include <sched.h>

#define GARBAGE (64 * MIB)

enum { ALLOCATORS = 4, CROWD = 24 };

static bool drop_nodes(worker *self) {
  return gauge_churn(self->data, self->mutator, GARBAGE / ALLOCATORS);
}

static bool drop_large_arrays(worker *self) {
  return gauge_churn_large(self->data, self->mutator, GARBAGE / ALLOCATORS);
}

static bool add_external_memory(worker *self) {
  for (size_t left = GARBAGE / ALLOCATORS / MIB; left > 0; left--) {
    neap_external_add(self->mutator, MIB);
    gauge_sample(self->data);
  }
  return true;
}

static void run_allocators(gauge *meter, bool (*allocate)(worker *)) {
  worker allocators[ALLOCATORS];
  workers_start(meter->f, allocators, ALLOCATORS, allocate, meter);
  workers_finish(allocators, ALLOCATORS);
}

/* ---- Threads that are at fault ---- */

typedef struct {
  bool sleeps, defers;
  _Atomic bool began;
  worker thread;
} holdout;

static bool hold_out(worker *self) {
  holdout *manner = self->data;
  if (manner->defers)
    neap_defer_begin(self->mutator);
  manner->began = true;
  while (!self->stop)
    if (manner->sleeps)
      relax(NULL);
  if (manner->defers)
    neap_defer_end(self->mutator);
  return true;
}

static void start_holdout(fixture *f, holdout *manner) {
  workers_start(f, &manner->thread, 1, hold_out, manner);
  AWAIT(f->mutator, manner->began);
}

/* The holdout ends only once the allocators have, and they must pass the bound to do so. */
static void check_waiver(fixture *f, holdout *manner, bool (*allocate)(worker *)) {
  gauge *meter = gauge_open(f);
  start_holdout(f, manner);
  run_allocators(meter, allocate);
  uint64_t ended = collections(f);
  workers_join(&manner->thread, 1);
  assert_int_equal(ended, 0);
  assert_at_least(meter->peak_bytes, GARBAGE);
}

static void a_spinning_holdout_hangs_nobody(void **state) {
  check_waiver(*state, &(holdout){.sleeps = false}, drop_nodes);
}

static void a_spinning_deferral_hangs_nobody(void **state) {
  check_waiver(*state, &(holdout){.defers = true}, drop_nodes);
}

static void a_sleeping_deferral_hangs_nobody(void **state) {
  check_waiver(*state, &(holdout){.sleeps = true, .defers = true}, drop_nodes);
}

static void a_sleeping_holdout_hangs_no_large_allocation(void **state) {
  check_waiver(*state, &(holdout){.sleeps = true}, drop_large_arrays);
}

static void a_sleeping_holdout_hangs_no_report_of_external_memory(void **state) {
  check_waiver(*state, &(holdout){.sleeps = true}, add_external_memory);
}

static bool hold_out_and_then_behave(worker *self) {
  gate_pass(self->data);
  AWAIT(self->mutator, self->stop);
  return true;
}

static void the_bound_returns_once_the_holdout_answers(void **state) {
  fixture *f = *state;
  gauge *meter = gauge_open(f);
  gate door = {.shut = true};
  worker reformed;
  workers_start(f, &reformed, 1, hold_out_and_then_behave, &door);
  AWAIT(f->mutator, door.held > 0);
  run_allocators(meter, drop_nodes);
  door.shut = false;
  collect(f, NEAP_REDUCE);
  bool still_blamed = np_holdouts_at_fault(f->heap);
  meter->peak_bytes = 0;
  run_allocators(meter, drop_nodes);
  workers_join(&reformed, 1);
  assert_false(still_blamed);
  assert_within_bound(meter, 0, ALLOCATORS);
}

/* Has any holdout named now, as it would be once the pause had waited for seconds. */
static void bring_complaint_forward(neap_heap *heap) {
  np_lock_world(&heap->world);
  heap->world.posted_ns -= 10 * NP_SECOND;
  np_unlock_world(&heap->world);
  np_holdouts_complain(heap);
}

static void outlast_a_deferral(void *options) {
  fixture *f = fixture_open(options);
  holdout manner = {.defers = true};
  start_holdout(f, &manner);
  run_allocators(gauge_open(f), drop_nodes);
  bring_complaint_forward(f->heap);
  workers_join(&manner.thread, 1);
  fixture_close(f);
}

static void an_endless_deferral_is_named_with_its_rule(void **state) {
  (void)state;
  assert_contains(assert_child_succeeds(outlast_a_deferral, NULL), "inside a deferral (rule 4)");
}

/* ---- Threads that have no processor ---- */

typedef struct {
  cpu_set_t processor;
  _Atomic size_t seated;
  _Atomic bool over;
} contest;

static void take_seat(contest *rivals) {
  sched_setaffinity(0, sizeof rivals->processor, &rivals->processor);
  rivals->seated++;
}

static void *hog_processor(void *data) {
  contest *rivals = data;
  take_seat(rivals);
  while (!rivals->over)
    continue;
  return NULL;
}

/* It polls often by its own processor time, but gives nearly all of that to the hog. */
static bool starve(worker *self) {
  contest *rivals = self->data;
  take_seat(rivals);
  while (!rivals->over) {
    uint64_t poll_at_ns = np_cpu_time(np_thread_clock()) + 10 * NP_MILLISECOND;
    while (!rivals->over && np_cpu_time(np_thread_clock()) < poll_at_ns)
      sched_yield();
    neap_safepoint(self->mutator);
  }
  return true;
}

static void allocate_beside_a_starved_thread(void *options) {
  fixture *f = fixture_open(options);
  gauge *meter = gauge_open(f);
  contest rivals = {.seated = 0};
  CPU_SET((size_t)sched_getcpu(), &rivals.processor);
  pthread_t hog = thread_start(hog_processor, &rivals);
  worker starved;
  workers_start(f, &starved, 1, starve, &rivals);
  AWAIT(f->mutator, rivals.seated == 2);

  worker allocators[ALLOCATORS];
  workers_start(f, allocators, ALLOCATORS, drop_nodes, meter);
  await_standstill(meter, allocators, ALLOCATORS);
  bring_complaint_forward(f->heap);
  rivals.over = true;
  thread_join(f->mutator, hog);
  workers_join(&starved, 1);
  workers_finish(allocators, ALLOCATORS);
  assert_within_bound(meter, 0, ALLOCATORS);
  assert_at_least(meter->stalls[COLLECTOR], 1);
  fixture_close(f);
}

static void assert_nobody_is_named(void (*body)(void *)) {
  skip_if_instrumented(); /* their runtimes put threads to sleep */
  assert_string_equal(assert_child_succeeds(body, (char[]){"concurrent=on"}), "");
  assert_string_equal(assert_child_succeeds(body, (char[]){"concurrent=off"}), "");
}

static void a_starved_thread_is_waited_for_and_not_named(void **state) {
  (void)state;
  assert_nobody_is_named(allocate_beside_a_starved_thread);
}

static bool compute_and_poll(worker *self) {
  _Atomic size_t *computing = self->data;
  ++*computing;
  AWAIT(self->mutator, *computing == CROWD);
  while (!self->stop) {
    compute(10000);
    neap_safepoint(self->mutator);
  }
  return true;
}

static void allocate_in_a_crowd(void *options) {
  fixture *f = fixture_open(options);
  gauge *meter = gauge_open(f);
  _Atomic size_t computing = 0;
  worker crowd[CROWD];
  workers_start(f, crowd, CROWD, compute_and_poll, &computing);
  AWAIT(f->mutator, atomic_load(&computing) == CROWD);
  run_allocators(meter, drop_nodes);
  workers_join(crowd, CROWD);
  assert_within_bound(meter, 0, ALLOCATORS);
  fixture_close(f);
}

static void more_threads_than_processors_leave_the_bound_on(void **state) {
  (void)state;
  assert_nobody_is_named(allocate_in_a_crowd);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(a_spinning_holdout_hangs_nobody, ""),
      BOTH_WAYS(a_spinning_deferral_hangs_nobody, ""),
      BOTH_WAYS(a_sleeping_deferral_hangs_nobody, ""),
      BOTH_WAYS(a_sleeping_holdout_hangs_no_large_allocation, ""),
      BOTH_WAYS(a_sleeping_holdout_hangs_no_report_of_external_memory, ""),
      BOTH_WAYS(the_bound_returns_once_the_holdout_answers, ""),
      cmocka_unit_test(an_endless_deferral_is_named_with_its_rule),
      cmocka_unit_test(a_starved_thread_is_waited_for_and_not_named),
      cmocka_unit_test(more_threads_than_processors_leave_the_bound_on),
  };
  return RUN_SUITE(tests, argc, argv);
}
